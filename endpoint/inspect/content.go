package inspect

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/lfs"
	"github.com/gitgrant/gitgrant/internal/review"
	"github.com/gitgrant/gitgrant/internal/secrets"
)

// maxOldVersion bounds an earlier version that is searched for a secret. In a larger one, the secret counts as new.
const maxOldVersion = 32 << 20

// content is what reading the objects adds to the paths.
type content struct {
	paths    map[gitwire.OID][]string // where each new blob stands
	sizes    map[gitwire.OID]int64
	texts    map[gitwire.OID]string // of commits and tags
	inflated int64
}

// readContent reads each commit, and measures and scans every object that is new to the repository.
func (in *Inspection) readContent(ctx context.Context) error {
	c := content{paths: map[gitwire.OID][]string{}, sizes: map[gitwire.OID]int64{}, texts: map[gitwire.OID]string{}}
	ids := slices.Collect(maps.Keys(in.fresh))
	for _, commit := range in.Facts.Commits {
		ids = append(ids, commit.ID)
		for _, change := range in.diffs[comparison{to: commit.ID}] {
			if in.fresh[change.after] {
				c.paths[change.after] = append(c.paths[change.after], change.path)
			}
		}
	}
	scanner, err := secrets.NewScanner(ctx)
	if err != nil {
		return err
	}
	readErr := in.objects.each(gitwire.Distinct(ids), func(obj object) error { return in.read(obj, &c, scanner) })
	if in.matches, err = scanner.Wait(); readErr != nil || err != nil {
		return cmp.Or(readErr, err)
	}
	for id := range in.matches {
		if id := gitwire.OID(id); c.paths[id] == nil && c.texts[id] == "" {
			return fmt.Errorf("object %s holds a secret, but no commit lists it", id)
		}
	}
	if err := in.measureOlder(ctx, c.sizes); err != nil {
		return err
	}
	for i := range in.Facts.Commits {
		if err := in.describeCommit(&in.Facts.Commits[i], &c); err != nil {
			return err
		}
	}
	for _, ref := range in.refs {
		for _, change := range ref.changes {
			ref.Files = append(ref.Files, change.file(c.sizes))
		}
		for _, tag := range ref.tags {
			ref.Findings = append(ref.Findings, in.textFindings(tag, c.texts[tag])...)
		}
	}
	return nil
}

func (in *Inspection) read(obj object, c *content, scanner *secrets.Scanner) (err error) {
	if in.fresh[obj.id] {
		limits := in.q.Limits
		if c.sizes[obj.id], c.inflated = obj.size, c.inflated+obj.size; obj.size > limits.ObjectSize {
			return tooLarge(limits.ObjectSize)
		}
		if c.inflated > limits.InflatedSize {
			return refusef("the push unpacks to more than the gateway's limit of %s; push the history in parts", humanize.IBytes(uint64(limits.InflatedSize)))
		}
	}
	switch obj.kind {
	case "tree":
		return nil
	case "blob":
		if obj.size <= lfs.MaxPointer {
			return in.readSmallBlob(obj, c, scanner)
		}
		return scanner.Scan(string(obj.id), c.paths[obj.id], obj.content, obj.size)
	case "commit", "tag":
		if c.texts[obj.id], err = obj.text(); err == nil && in.fresh[obj.id] {
			err = scanner.Scan(string(obj.id), nil, strings.NewReader(c.texts[obj.id]), obj.size)
		}
		if err != nil {
			return err
		}
		return in.spend(int(obj.size))
	}
	return fmt.Errorf("object %s is %s", obj.id, obj.kind)
}

func (in *Inspection) describeCommit(commit *review.Commit, c *content) error {
	*commit = parseCommit(commit.ID, c.texts[commit.ID])
	commit.New, commit.Findings = in.fresh[commit.ID], in.textFindings(commit.ID, c.texts[commit.ID])
	changes := in.diffs[comparison{to: commit.ID}]
	for _, change := range changes {
		commit.Files = append(commit.Files, change.file(c.sizes))
		matches, err := in.introduced(change, changes)
		if err != nil {
			return err
		}
		for _, m := range matches {
			commit.Findings = append(commit.Findings, finding(m, commit.ID, change.path, m.Line))
		}
		if err := in.spend(128 * len(matches)); err != nil {
			return err
		}
	}
	return nil
}

// introduced returns the secrets that a change adds. One that the file held before is
// no finding, nor is one that moves out of a file which the upstream already has.
func (in *Inspection) introduced(change fileChange, siblings []fileChange) ([]secrets.Match, error) {
	matches := slices.Clone(in.matches[string(change.after)])
	if len(matches) == 0 {
		return nil, nil
	}
	const maxMoved = 100
	earlier := slices.Clone(change.before)
	for _, sibling := range siblings {
		if sibling.after.IsZero() && !in.fresh[sibling.before[0]] && len(earlier) < maxMoved {
			earlier = append(earlier, sibling.before[0])
		}
	}
	err := in.objects.each(slices.DeleteFunc(earlier, gitwire.OID.IsZero), func(obj object) error {
		if obj.kind != "blob" || obj.size > maxOldVersion {
			return nil
		}
		text := make([]byte, obj.size)
		_, err := io.ReadFull(obj.content, text)
		matches = slices.DeleteFunc(matches, func(m secrets.Match) bool {
			if in.fresh[obj.id] { // it passes only what was a finding there, and so was judged
				return slices.ContainsFunc(in.matches[string(obj.id)], func(old secrets.Match) bool { return old.Secret == m.Secret })
			}
			return bytes.Contains(text, []byte(m.Secret))
		})
		return err
	})
	return matches, err
}

func (in *Inspection) textFindings(id gitwire.OID, text string) (findings []review.Finding) {
	for _, m := range in.matches[string(id)] {
		findings = append(findings, finding(m, id, "", messageLine(text, m.Line)))
	}
	return findings
}

func finding(m secrets.Match, object gitwire.OID, path string, line int) review.Finding {
	return review.Finding{Detector: m.Detector, Object: object, Path: path, Line: line, Fingerprint: m.Fingerprint()}
}
