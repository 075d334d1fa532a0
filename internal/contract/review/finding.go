package review

import (
	"fmt"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Finding is a secret in a push. It never holds the secret.
type Finding struct {
	Detector string      `json:"detector"`
	Object   gitwire.OID `json:"object"`         // the commit or tag; empty for the name of the ref
	Path     string      `json:"path,omitempty"` // empty for the object's own text
	Line     int         `json:"line"`
	// InName is set where the secret stands in the name of the file or the ref.
	InName bool `json:"in_name,omitempty"`
	// Fingerprint names this one value, so that a rule can exempt it.
	Fingerprint string `json:"fingerprint"`
	// Known is set where the repository already holds the value: in the file KnownAt, or else in a message or a name.
	Known   bool   `json:"known,omitempty"`
	KnownAt string `json:"known_at,omitempty"`
}

func (f Finding) String() string {
	where := fmt.Sprintf("commit %s, file %s, line %d", f.Object.Short(), f.Path, f.Line)
	switch {
	case f.InName && f.Path == "":
		where = "the name of the ref"
	case f.InName:
		where = fmt.Sprintf("commit %s, the name of the file %s", f.Object.Short(), f.Path)
	case f.Path == "":
		where = fmt.Sprintf("the message of %s, line %d", f.Object.Short(), f.Line)
	}
	return fmt.Sprintf("%s in %s (fingerprint %s)", f.Detector, where, f.Fingerprint)
}

// Remedy tells the agent how to get rid of the finding. A later commit that deletes the secret would not do.
func (f Finding) Remedy() string {
	if f.InName && f.Path == "" {
		return "push to another name"
	}
	return "rewrite that commit without it and push again"
}

// Refusal is the sentence for a finding that nothing lets through. It ends with what would exempt the value.
func (f Finding) Refusal(exemption string) string {
	return fmt.Sprintf("secret found: %s; %s, or if it is harmless ask %s", f, f.Remedy(), exemption)
}
