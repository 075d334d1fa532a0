package lfsagent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
)

// To verify a prune, Git LFS starts its agents, asks them about no object, and takes every one for verified. All that
// an agent can do is refuse to start, and then none is. So it works out what would be deleted, and checks that itself.

// verifiedPrune returns the options of the prune that the caller may be verifying, or nil.
func (c caller) verifiedPrune() []string {
	switch {
	case c.command == "":
		return []string{"--force"} // in doubt, the one that deletes most
	case c.command == "prune":
		return append([]string{}, c.args...)
	case c.command == "fetch" && c.hasOption("prune", "p") && isOn("lfs.pruneverifyremotealways"):
		return []string{}
	}
	return nil
}

func isOn(key string) bool {
	value, _ := git("config", "--type=bool", key) // it fails where the key is not set
	return value == "true"
}

// checkPrune fails unless the remote has all that the prune would delete.
func (a *agent) checkPrune(options []string) error {
	if a.governed == "" {
		return a.checkPruneDirectly(options)
	}
	objects, err := a.prunable(options)
	if err != nil || len(objects) == 0 {
		return err
	}
	// Git LFS deletes what no commit points to, verified or not, unless it is told otherwise.
	if !a.caller.hasOption("verify-unreachable", "") && !isOn("lfs.pruneverifyunreachablealways") {
		reachable, err := a.storedObjects("ls-files", "--all", "--long")
		if err != nil {
			return err
		}
		isReachable := lfs.SetOf(reachable)
		objects = slices.DeleteFunc(objects, func(o lfs.Object) bool { return !isReachable[o] })
	}
	for chunk := range slices.Chunk(objects, lfs.MaxObjects) {
		if err := a.checkUpstreamHas(chunk); err != nil {
			return err
		}
	}
	return nil
}

var prunableCount = regexp.MustCompile(`(\d+) files? would be pruned`)

// prunable returns what a prune would delete. The list is meant for people, so it is checked against its own count.
func (a *agent) prunable(options []string) ([]lfs.Object, error) {
	dryRun := []string{"--dry-run", "--verbose", "--verify-remote=false", "--no-verify-remote"}
	listing, err := runLFS(slices.Concat([]string{"prune"}, options, dryRun)...)
	if err != nil {
		return nil, err
	}
	objects, err := a.storedOf(listing)
	if err != nil {
		return nil, err
	}
	count := "0"
	if match := prunableCount.FindStringSubmatch(listing); match != nil {
		count = match[1]
	}
	// A prune starts an agent only when it has something to delete.
	if count != strconv.Itoa(len(objects)) || count == "0" && a.caller.command == "prune" {
		return nil, errors.New("cannot tell what Git LFS would prune, so nothing is verified; try again")
	}
	return objects, nil
}

func (a *agent) checkUpstreamHas(objects []lfs.Object) error {
	lacks, err := a.survey(local.LFSMissingService, objects)
	if refusal, ok := errors.AsType[local.Uncovered](err); ok {
		for _, object := range objects {
			if err := downloadPublic(a.governed, object, io.Discard, refusal); err != nil {
				return err
			}
		}
		return nil
	}
	if len(lacks) > 0 {
		return fmt.Errorf("the upstream lacks LFS object %.10s, which pruning would delete; run git lfs push --all %s",
			lacks[0].OID, a.remote)
	}
	return err
}

// checkPruneDirectly has Git LFS verify the same prune by itself, with the person's own credentials.
func (a *agent) checkPruneDirectly(options []string) error {
	args := slices.Concat([]string{"-c", "lfs.url=" + a.endpoint, "lfs", "prune"}, options)
	args = append(args, "--dry-run", "--verify-remote")
	if a.caller.hasOption("when-unverified", "") {
		args = append(args, "--when-unverified=halt")
	}
	cmd := exec.Command("git", args...)
	cmd.Env = local.Unwired(os.Environ())
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the remote lacks LFS objects that pruning would delete; run git lfs push --all %s", a.remote)
	}
	return nil
}
