package faults_test

var storageGuards []guard
