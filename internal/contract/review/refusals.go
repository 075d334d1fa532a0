package review

import "github.com/gitgrant/gitgrant/internal/git/gitwire"

// Refusals that do not depend on policy. Issuer and endpoint each apply them.
const (
	RefuseNamespace = "only branches and tags can be pushed through the gateway; push to refs/heads/ or refs/tags/"
	RefuseOptions   = "push options are not carried through the gateway; push again without -o"
	RefuseSigned    = "signed pushes are not carried through the gateway; push again without --signed"
	RefuseArchive   = "git archive --remote is not carried through the gateway; clone the repository and run git archive there"
	RefuseAtomic    = "another ref of this atomic push was refused; fix that one, or push without --atomic"
)

// AlwaysRefused returns the refs of a push that no policy can let through.
func AlwaysRefused(updates []gitwire.Update, hasOptions, signed bool) gitwire.Report {
	refused := gitwire.Report{}
	for _, u := range updates {
		switch {
		case signed:
			refused[u.Ref] = RefuseSigned
		case hasOptions:
			refused[u.Ref] = RefuseOptions
		case !u.Ref.IsBranchOrTag():
			refused[u.Ref] = RefuseNamespace
		}
	}
	return refused
}

// Restarting ends a wait when the gateway stops.
func Restarting(request string) string {
	return "the gateway is stopping, and request " + request + " stays open; run the same command again in a moment"
}
