package cluster

import "syscall"

// attributes end a process with the test binary, whose timeout runs no clean-up.
func attributes(user *syscall.Credential) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: user, Pdeathsig: syscall.SIGKILL}
}
