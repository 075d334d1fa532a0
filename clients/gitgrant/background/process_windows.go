package background

import (
	"syscall"

	"golang.org/x/sys/windows"
)

var detached = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}

const stopSignal = syscall.SIGKILL
