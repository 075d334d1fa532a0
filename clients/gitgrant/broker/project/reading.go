package project

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gitgrant/gitgrant/internal/git/gitconfig"
	"github.com/gitgrant/gitgrant/internal/scan/passwords"
)

const maxFile = 16 << 20

// reading is the project's config and hooks at one moment.
type reading struct {
	*Project
	config   []setting // of every scope, in git's order
	hooksDir string
	hooks    map[string][]byte // the executable files in hooksDir
	digests  map[string]string
}

type setting struct{ key, value string }

func (r *reading) values(key string) (values []string) {
	for _, s := range r.config {
		if s.key == key {
			values = append(values, s.value)
		}
	}
	return values
}

func (r *reading) value(key string) string {
	values := append([]string{""}, r.values(key)...)
	return values[len(values)-1]
}

func (r *reading) watch(name string, content []byte) {
	name = passwords.ReplaceLogins(name, "")
	r.digests[name] = fmt.Sprintf("%x", sha256.Sum256(append([]byte(r.digests[name]), content...)))
}

// watchFile passes over a file that is absent.
func (r *reading) watchFile(name, path string) []byte {
	content, err := readPlain(os.OpenFile, path)
	if err == nil {
		r.watch(name, content)
	}
	return content
}

// readPlain reads a regular file. A pipe in its place would block for ever.
func readPlain(open func(string, int, fs.FileMode) (*os.File, error), path string) ([]byte, error) {
	file, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > 64*maxFile {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	return io.ReadAll(io.LimitReader(file, 64*maxFile))
}

func (r *reading) changes(accepted map[string]string) (changes []string) {
	for name, digest := range r.digests {
		if accepted[name] == "" {
			changes = append(changes, name+" is new")
		} else if accepted[name] != digest {
			changes = append(changes, name+" was changed")
		}
	}
	for name := range accepted {
		// What was accepted earlier may name a setting that needs no acceptance.
		if r.digests[name] == "" && !isHarmless(name) {
			changes = append(changes, name+" is gone")
		}
	}
	slices.Sort(changes)
	return changes
}

func (p *Project) read(ctx context.Context) (*reading, error) {
	r := &reading{Project: p, digests: map[string]string{}}
	if err := r.readLayout(); err != nil {
		return nil, err
	}
	if err := r.readConfig(ctx); err != nil {
		return nil, err
	}
	r.readHooks()
	r.watchFile(".lfsconfig", filepath.Join(p.Dir, ".lfsconfig"))
	return r, nil
}

// readLayout watches what would lead git into another folder of the host.
func (r *reading) readLayout() error {
	for _, dir := range []string{r.Dir, r.GitDir, r.CommonDir} {
		if resolved, err := filepath.EvalSymlinks(dir); err != nil || resolved != dir {
			return fmt.Errorf("%s has been moved or replaced by a link; put it back", dir)
		}
	}
	r.watchFile("the file .git", filepath.Join(r.Dir, ".git"))
	r.watchFile("commondir", filepath.Join(r.GitDir, "commondir"))
	if r.GitDir != r.CommonDir && exists(filepath.Join(r.GitDir, "reftable")) {
		return errors.New("the broker cannot serve a linked work tree whose refs are in a reftable; use a clone")
	}
	if err := r.readAlternates(); err != nil {
		return err
	}
	for _, top := range []string{"refs", "reftable", "objects", "lfs"} {
		if err := filepath.WalkDir(filepath.Join(r.CommonDir, top), func(path string, entry fs.DirEntry, err error) error {
			rel, _ := filepath.Rel(r.CommonDir, path)
			switch {
			case errors.Is(err, fs.ErrNotExist): // most repositories lack two of the four
			case err != nil:
				return err
			case entry.Type()&fs.ModeSymlink != 0:
				target, _ := os.Readlink(path)
				r.watch("the link "+rel, []byte(target))
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// readAlternates watches the other object folders that git may read.
func (r *reading) readAlternates() error {
	const name = "objects/info/alternates"
	objects := filepath.Join(r.CommonDir, "objects")
	content, err := readPlain(os.OpenFile, filepath.Join(r.CommonDir, filepath.FromSlash(name)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s cannot be used (%w); remove it", name, err)
	}
	r.watch(name, content)
	for line := range strings.Lines(string(content)) {
		dir := strings.Trim(line, "\"\r\n")
		if dir == "" || dir[0] == '#' {
			continue
		}
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(objects, dir)
		}
		// There the sandbox could name further folders, or put links, without a change that is watched.
		if r.Holds(dir) {
			return fmt.Errorf("%s names a folder inside the project; run git repack -a -d, and remove that line", name)
		}
	}
	return nil
}

var tracking = regexp.MustCompile(`^branch\..*\.(remote|merge|rebase|description|vscode-merge-base)$`)

func isHarmless(watched string) bool {
	return strings.HasPrefix(watched, "config branch.") && strings.HasSuffix(watched, ".rebase")
}

func (r *reading) readConfig(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // an include may name a pipe
	defer cancel()
	listed, err := r.git(ctx, append(r.hostEnviron(), "GIT_DIR="+r.GitDir), "", maxFile, "config", "--list", "--includes", "--show-scope", "--show-origin", "-z")
	if err != nil || len(listed.out) > maxFile {
		return errors.New("the project's git config cannot be read; repair it")
	}
	var branches []setting
	for fields := range slices.Chunk(strings.Split(strings.TrimSuffix(listed.out, "\x00"), "\x00"), 3) {
		if len(fields) < 3 {
			break
		}
		entry := gitconfig.ParseEntry(fields[2])
		s := setting{entry.Key, entry.Value}
		if !entry.HasValue {
			s.value = "true"
		}
		origin, isFile := strings.CutPrefix(fields[1], "file:")
		r.config = append(r.config, s)
		switch {
		case fields[0] != "local" && fields[0] != "worktree" && (!isFile || !r.Holds(origin)):
		case tracking.MatchString(s.key):
			branches = append(branches, s)
		default:
			r.watch("config "+s.key, []byte(fields[2]))
		}
	}
	// Git in the sandbox notes what each branch tracks. That is harmless while it names a known remote.
	for _, s := range branches {
		if strings.HasSuffix(s.key, ".remote") && s.value != "." && r.value("remote."+s.value+".url") == "" {
			r.watch("config "+s.key, []byte(s.value))
		}
	}
	return nil
}

func (r *reading) readHooks() {
	r.hooks, r.hooksDir = map[string][]byte{}, cmp.Or(r.value("core.hookspath"), filepath.Join(r.CommonDir, "hooks"))
	if rest, ok := strings.CutPrefix(r.hooksDir, "~/"); ok {
		home, _ := os.UserHomeDir() // git would find none either
		r.hooksDir = filepath.Join(home, rest)
	} else if !filepath.IsAbs(r.hooksDir) {
		r.hooksDir = filepath.Join(r.Dir, r.hooksDir)
	}
	entries, _ := os.ReadDir(r.hooksDir) // there may be none
	for _, entry := range entries {
		path := filepath.Join(r.hooksDir, entry.Name())
		info, err := os.Stat(path)
		if err != nil || strings.HasSuffix(path, ".sample") || info.Mode()&0o111 == 0 && runtime.GOOS != "windows" {
			continue
		}
		if content, err := readPlain(os.OpenFile, path); err == nil {
			if r.hooks[entry.Name()] = content; r.Holds(path) {
				r.watch("hook "+entry.Name(), content)
			}
		}
	}
}
