package local

import "fmt"

// Problem is a fault of this machine's setup. It keeps the cause apart from the fix, as `gitgrant doctor` shows them.
type Problem struct {
	Cause error
	Fix   string
}

// Problemf returns a Problem whose cause is formatted as by fmt.Errorf.
func Problemf(fix, format string, args ...any) error {
	return &Problem{Cause: fmt.Errorf(format, args...), Fix: fix}
}

func (p *Problem) Error() string { return p.Cause.Error() + "; " + p.Fix }
func (p *Problem) Unwrap() error { return p.Cause }
