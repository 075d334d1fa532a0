package project

import (
	"fmt"
	"path/filepath"
	"strings"
)

// checkIndex refuses an index that would make git read a file outside the work tree. Git checks a path when it adds
// an entry, and trusts it ever after. The listing is of the private copy, with a split or sparse index in full.
func (s *Session) checkIndex() error {
	const remedy = "remove .git/index and run git reset"
	listed, err := s.output("ls-files", "--stage", "-z")
	if err != nil {
		return fmt.Errorf("the index cannot be read (%w); %s", err, remedy)
	}
	for entry := range strings.SplitSeq(listed, "\x00") {
		if entry == "" {
			continue
		}
		info, path, _ := strings.Cut(entry, "\t")
		_, rest, _ := strings.Cut(info, " ")
		id, _, _ := strings.Cut(rest, " ")
		// An id of zeros makes git diff --cached read the path itself, through any link above it.
		if !isWorkTreePath(path) || strings.Trim(id, "0") == "" {
			return fmt.Errorf("the index has an entry that git would not make, for %.200q; %s", path, remedy)
		}
	}
	return nil
}

func isWorkTreePath(path string) bool {
	for part := range strings.SplitSeq(filepath.ToSlash(path), "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") {
			return false
		}
	}
	return filepath.IsLocal(path)
}
