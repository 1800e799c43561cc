package faults_test

var shortcutGuards []guard
