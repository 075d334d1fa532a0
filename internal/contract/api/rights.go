package api

import (
	"slices"
	"strings"
)

// Right is one kind of administration. An admin holds all, and an automation token those named at its creation.
type Right string

// The rights. The last two can widen somebody's access, so a stored login never has them.
const (
	RightAudit  Right = "audit"  // read, verify and checkpoint the audit chain
	RightList   Right = "list"   // list machines, people, tokens, keys, repositories and requests; simulate
	RightRevoke Right = "revoke" // end machines and tokens
	RightKeys   Right = "keys"   // rotate the signing key
	RightEnrol  Right = "enroll" // enrol and renew machines, and so act as any user's agent
	RightForget Right = "forget" // free a name, and the roles of its `user` line, for somebody else
)

// Rights is a set of rights.
type Rights []Right

// AllRights lists every right.
var AllRights = Rights{RightAudit, RightList, RightRevoke, RightKeys, RightEnrol, RightForget}

// Widens reports whether the right can give somebody access that they do not have.
func (r Right) Widens() bool {
	return !slices.Contains(Rights{RightAudit, RightList, RightRevoke, RightKeys}, r)
}

// String writes the rights as `gitgrantctl tokens create --allow` takes them.
func (rights Rights) String() string {
	names := make([]string, len(rights))
	for n, right := range rights {
		names[n] = string(right)
	}
	return strings.Join(names, ",")
}
