package lfsagent

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/gitgrant/gitgrant/helper/anonymous"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// lfsArgs returns git's arguments for a command of Git LFS that uses this endpoint and skips nothing.
func lfsArgs(endpoint string, command ...string) (args []string) {
	for _, setting := range []string{
		"lfs.url=" + endpoint, "lfs.pushurl=" + endpoint,
		"lfs.fetchinclude=", "lfs.fetchexclude=", "lfs.skipdownloaderrors=false",
	} {
		args = append(args, "-c", setting)
	}
	return append(append(args, "lfs"), command...)
}

func pointerTo(object lfs.Object) io.Reader {
	const format = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"
	return strings.NewReader(fmt.Sprintf(format, object.OID, object.Size))
}

// directly runs Git LFS as it would run without gitgrant, with the person's own credentials.
func (p place) directly(stdin io.Reader, stdout io.Writer, command ...string) error {
	cmd := exec.Command("git", lfsArgs(p.endpoint, command...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	cmd.Env = append(local.Unwired(os.Environ()), "GIT_LFS_SKIP_SMUDGE=0", "GIT_LFS_SKIP_DOWNLOAD_ERRORS=0")
	if err := cmd.Run(); err != nil {
		said := safetext.Cut(strings.Join(strings.Fields(stderr.String()), " "), 500)
		return fmt.Errorf("the gateway does not govern this LFS server, so Git LFS went there and failed: %s", said)
	}
	return nil
}

// downloadPublic gets an object of a governed repository that the gateway does not cover, or returns the refusal.
func downloadPublic(repoURL string, object lfs.Object, w io.Writer, refusal local.Uncovered) error {
	g, err := anonymous.New(repoURL)
	if err != nil {
		return err
	}
	defer g.Close()
	cmd := g.Command(lfsArgs(httpEndpoint(repoURL), "smudge")...)
	cmd.Stdin, cmd.Stdout = pointerTo(object), w
	if err := cmd.Run(); err != nil {
		return refusal
	}
	return nil
}
