package standin

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Files in a bare repository that the stand-in reads.
const (
	// idFile keeps a repository's id through a rename of its folder.
	idFile = "standin-id"
	// PropertiesFile holds custom properties, one NAME=VALUE a line.
	PropertiesFile = "standin-properties"
)

type repo struct {
	ID            int64  `json:"id"`
	FullName      string `json:"full_name"`
	DefaultBranch string `json:"default_branch"`
	dir           string
}

func (r repo) private() bool { return strings.HasPrefix(r.FullName, Org+"/") }

// scan reads the folder anew each time, since tests change it directly.
func (s *Server) scan(owner string) []repo {
	entries, _ := os.ReadDir(filepath.Join(s.Root, owner)) // an unknown owner has none
	s.mu.Lock()
	defer s.mu.Unlock()
	var repos []repo
	taken := map[int64]bool{}
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), ".git")
		if !ok {
			continue
		}
		r := repo{FullName: owner + "/" + name, DefaultBranch: "main", dir: filepath.Join(s.Root, owner, entry.Name())}
		text, _ := os.ReadFile(filepath.Join(r.dir, idFile))
		if r.ID, _ = strconv.ParseInt(string(text), 10, 64); r.ID == 0 || taken[r.ID] || s.isCopy(r) {
			r.ID = 1 + rand.Int64N(1<<40)
			if os.WriteFile(filepath.Join(r.dir, idFile), []byte(strconv.FormatInt(r.ID, 10)), 0o644) != nil {
				continue
			}
		}
		taken[r.ID], s.known[strings.ToLower(r.FullName)], s.places[r.ID] = true, r.ID, r.dir
		repos = append(repos, r)
	}
	return repos
}

// isCopy reports whether the repository that had this id still stands where it did.
func (s *Server) isCopy(r repo) bool {
	place := s.places[r.ID]
	if place == "" || place == r.dir {
		return false
	}
	text, _ := os.ReadFile(filepath.Join(place, idFile))
	return string(text) == strconv.FormatInt(r.ID, 10)
}

// find ignores case. For a former name it returns the renamed repository.
func (s *Server) find(owner, name string) (_ repo, ok bool) {
	owner = strings.ToLower(owner)
	if !filepath.IsLocal(owner) {
		return repo{}, false
	}
	repos := s.scan(owner)
	s.mu.Lock()
	id := s.known[owner+"/"+strings.ToLower(name)]
	s.mu.Unlock()
	for _, r := range repos {
		if r.ID == id {
			return r, true
		}
	}
	return repo{}, false
}

func (r repo) properties() map[string][]string {
	text, _ := os.ReadFile(filepath.Join(r.dir, PropertiesFile)) // most have none
	properties := map[string][]string{}
	for line := range strings.FieldsSeq(string(text)) {
		name, value, _ := strings.Cut(line, "=")
		properties[name] = append(properties[name], value)
	}
	return properties
}
