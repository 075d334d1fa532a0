//go:build unix

package background

import "syscall"

var detached = &syscall.SysProcAttr{Setsid: true}

const stopSignal = syscall.SIGTERM
