package standin

import (
	"cmp"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
)

// inRepo is a call of the REST API on one repository.
type inRepo struct {
	*Server
	repo
	w     http.ResponseWriter
	r     *http.Request
	token *token
}

// repoRoutes names the permission of each route. Where GitHub takes either of two, a bar stands between them.
func (s *Server) repoRoutes() map[string]http.HandlerFunc {
	routes := map[string]http.HandlerFunc{}
	for _, route := range []struct {
		pattern, permissions string
		serve                func(inRepo)
	}{
		{"GET /branches", "contents", inRepo.branches},
		{"GET /contents/{path...}", "contents", inRepo.contents},
		{"GET /issues", "issues", inRepo.listThreads},
		{"POST /issues", "issues", inRepo.createIssue},
		{"GET /issues/{number}", "issues", inRepo.getThread},
		{"GET /issues/{number}/comments", "issues|pull_requests", inRepo.listComments},
		{"POST /issues/{number}/comments", "issues|pull_requests", inRepo.createComment},
		{"GET /pulls", "pull_requests", inRepo.listThreads},
		{"POST /pulls", "pull_requests", inRepo.createPull},
		{"GET /pulls/{number}", "pull_requests", inRepo.getThread},
		{"PUT /pulls/{number}/merge", "contents", inRepo.merge},
	} {
		routes[strings.Replace(route.pattern, " ", " /repos/{owner}/{name}", 1)] = s.asInstallation("metadata", func(w http.ResponseWriter, r *http.Request, t *token) {
			found, ok := s.find(r.PathValue("owner"), r.PathValue("name"))
			switch {
			case !ok || !t.reaches(found):
				fail(w, http.StatusNotFound, "Not Found")
			case !slices.ContainsFunc(strings.Split(route.permissions, "|"), func(name string) bool {
				return t.Permissions[name] == "write" || t.Permissions[name] == "read" && r.Method == http.MethodGet
			}):
				fail(w, http.StatusForbidden, "Resource not accessible by integration")
			default:
				s.threadsMu.Lock()
				defer s.threadsMu.Unlock()
				route.serve(inRepo{s, found, w, r, t})
			}
		})
	}
	return routes
}

func gitIn(dir string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=GitHub", "-c", "user.email=noreply@example.com"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	out, err := cmd.Output()
	return string(out), err
}

// tip returns "" for a branch that does not exist.
func (r repo) tip(branch string) string {
	id, _ := gitIn(r.dir, "rev-parse", "--verify", "--quiet", "refs/heads/"+branch)
	return strings.TrimSpace(id)
}

func (c inRepo) branches() {
	out, _ := gitIn(c.dir, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
	var branches []object
	for pair := range slices.Chunk(strings.Fields(out), 2) {
		branches = append(branches, object{"name": pair[0], "commit": object{"sha": pair[1]}})
	}
	reply(c.w, http.StatusOK, page(c.w, c.r, branches))
}

func (c inRepo) contents() {
	ref, name := cmp.Or(c.r.FormValue("ref"), "HEAD"), c.r.PathValue("path")
	if listed, err := gitIn(c.dir, "ls-tree", "-z", ref+":"+name); err == nil {
		entries := []object{}
		for entry := range strings.SplitSeq(strings.TrimSuffix(listed, "\x00"), "\x00") {
			kind := map[bool]string{true: "dir", false: "file"}[strings.Contains(entry, " tree ")]
			entries = append(entries, object{"type": kind, "path": path.Join(name, entry[strings.Index(entry, "\t")+1:])})
		}
		reply(c.w, http.StatusOK, entries)
		return
	}
	content, err := gitIn(c.dir, "cat-file", "blob", ref+":"+name)
	file := object{"type": "file", "path": name, "size": len(content), "encoding": "base64", "content": []byte(content), "download_url": "https://" + c.r.Host + "/raw?token=" + TokenMarker}
	switch {
	case err != nil:
		fail(c.w, http.StatusNotFound, "Not Found")
		return
	case len(content) > 1<<20:
		file["encoding"], file["content"] = "none", ""
	}
	reply(c.w, http.StatusOK, file)
}

// searched returns a query's words, and the repositories that it names. As at GitHub, qualifiers add up, and any token finds public ones.
func (s *Server) searched(query string, t *token) (words string, repos []repo) {
	owners, _ := os.ReadDir(s.Root)
	fields := strings.Fields(query)
	for _, owner := range owners {
		for _, r := range s.scan(owner.Name()) {
			if (!r.private() || t.reaches(r)) && slices.ContainsFunc(fields, func(f string) bool {
				return f == "repo:"+r.FullName || f == "user:"+owner.Name() || f == "org:"+owner.Name()
			}) {
				repos = append(repos, r)
			}
		}
	}
	return strings.Join(slices.DeleteFunc(fields, func(f string) bool { return strings.Contains(f, ":") }), " "), repos
}

func (s *Server) searchCode(w http.ResponseWriter, r *http.Request, t *token) {
	words, repos := s.searched(r.FormValue("q"), t)
	var items []object
	for _, each := range repos {
		out, _ := gitIn(each.dir, "grep", "--files-with-matches", "--fixed-strings", "-e", words, "HEAD")
		for name := range strings.FieldsSeq(out) {
			items = append(items, object{"path": strings.TrimPrefix(name, "HEAD:"), "repository": each, "text_matches": []object{{"fragment": words}}})
		}
	}
	reply(w, http.StatusOK, object{"total_count": len(items), "items": page(w, r, items)})
}
