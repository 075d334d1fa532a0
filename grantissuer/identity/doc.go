// Package identity says who is calling, and whether they still have access. What they may do is the gate's to decide.
//
// There are two kinds of caller, and neither can become the other. A machine proves a key and acts for its user's
// agents: [Machines]. A [Caller] holds a token or a console cookie, and approves or administers: [Tokens]. Both lean on
// [People], which joins the configured policy with what the identity provider last said.
//
// Every call reads its machine or token from the store, so a revocation holds at once on every replica. Each change
// of access is audited in the write that makes it.
package identity
