package database

import "syscall"

// syncedWrites is the flag with which a write returns only once it is on the disk.
const syncedWrites = syscall.O_DSYNC
