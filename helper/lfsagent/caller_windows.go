package lfsagent

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func describeProcess(pid int) (argv []string, parent int, _ error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return nil, 0, err
	}
	defer windows.CloseHandle(process)
	var info windows.PROCESS_BASIC_INFORMATION
	size := uint32(unsafe.Sizeof(info))
	err = windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation, unsafe.Pointer(&info), size, nil)
	if err != nil {
		return nil, 0, err
	}
	// The text follows its header. No command line is longer than this.
	line := new(struct {
		header windows.NTUnicodeString
		text   [1 << 15]uint16
	})
	const class = windows.ProcessCommandLineInformation
	err = windows.NtQueryInformationProcess(process, class, unsafe.Pointer(line), uint32(unsafe.Sizeof(*line)), nil)
	if err != nil {
		return nil, 0, err
	}
	argv, err = windows.DecomposeCommandLine(line.header.String())
	return argv, int(info.InheritedFromUniqueProcessId), err
}
