//go:build !linux

package database

// syncedWrites is 0, so no redo log is written: only on Linux has one been through a power cut.
const syncedWrites = 0
