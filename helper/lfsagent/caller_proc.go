//go:build !darwin && !windows

package lfsagent

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

func describeProcess(pid int) (argv []string, parent int, _ error) {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if err != nil {
		return nil, 0, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return nil, 0, err
	}
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	parent, err = strconv.Atoi(number)
	return strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00"), parent, err
}
