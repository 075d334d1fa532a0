package lfsagent

import (
	"encoding/binary"
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

func describeProcess(pid int) (argv []string, parent int, _ error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return nil, 0, err
	}
	// This holds the number of arguments, the program's path, padding, the arguments and the environment.
	raw, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil {
		return nil, 0, err
	}
	if len(raw) < 4 {
		return nil, 0, errors.New("the process has no arguments")
	}
	count := int(binary.NativeEndian.Uint32(raw))
	_, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	argv = strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return argv[:min(count, len(argv))], int(info.Eproc.Ppid), nil
}
