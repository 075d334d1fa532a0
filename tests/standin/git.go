package standin

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

//go:embed pre-receive
var preReceive []byte

// config makes stock git behave as GitHub does.
var config = [][2]string{
	{"http.receivepack", "true"},
	{"http.getanyfile", "false"},
	{"uploadpack.allowFilter", "true"},
	{"receive.advertisePushOptions", "true"},
	{"receive.hideRefs", "refs/pull"},
	{"receive.fsckObjects", "true"},
	{"receive.maxInputSize", "2147483648"},
	{"receive.autogc", "false"},
}

// InstallHook gives a bare repository GitHub's checks on large files and workflows.
func InstallHook(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, "hooks"), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "hooks", "pre-receive"), preReceive, 0o755)
}

func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	parts := strings.SplitN(strings.TrimPrefix(r.URL.Path, "/"), "/", 3)
	if len(parts) != 3 {
		http.NotFound(w, r)
		return
	}
	name := strings.TrimSuffix(parts[1], ".git")
	target, exists := s.find(parts[0], name)
	push := parts[2] == "git-receive-pack" || r.URL.Query().Get("service") == "git-receive-pack"
	var batch lfsBatch
	if parts[2] == "info/lfs/objects/batch" {
		_ = json.NewDecoder(r.Body).Decode(&batch) // serveBatch refuses an empty one
		push = batch.Operation == "upload"
	}
	_, secret, authenticated := r.BasicAuth()
	t, lagging := s.liveToken(secret)
	user := secret == s.UserToken
	switch public := exists && !target.private() && !push; {
	case !user && t == nil && (authenticated || !public):
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
	case !exists || lagging || !user && !public && !t.reaches(target):
		http.Error(w, "Repository not found.", http.StatusNotFound)
	case !user && !public && (t.Permissions["contents"] == "" || push && t.Permissions["contents"] != "write"):
		http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
	case !strings.EqualFold(target.FullName, parts[0]+"/"+name) && !s.behaves().SilentRename:
		http.Redirect(w, r, fmt.Sprintf("/%s.git/%s?%s", target.FullName, parts[2], r.URL.RawQuery), http.StatusMovedPermanently)
	case strings.HasPrefix(parts[2], "info/lfs/"):
		s.serveBatch(w, r, target, batch)
	default:
		s.runBackend(w, r, target, parts[2], user || t != nil && t.Permissions["workflows"] == "write")
	}
}

func (s *Server) runBackend(w http.ResponseWriter, r *http.Request, target repo, route string, workflows bool) {
	controller := http.NewResponseController(w)
	_ = controller.EnableFullDuplex() // HTTP/2 needs nothing
	cmd := exec.CommandContext(r.Context(), "git", "http-backend")
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_HTTP_EXPORT_ALL=1",
		"GIT_PROJECT_ROOT=" + filepath.Dir(target.dir), "PATH_INFO=/" + filepath.Base(target.dir) + "/" + route,
		"REQUEST_METHOD=" + r.Method, "QUERY_STRING=" + r.URL.RawQuery, "CONTENT_TYPE=" + r.Header.Get("Content-Type"),
		"HTTP_CONTENT_ENCODING=" + r.Header.Get("Content-Encoding"), "GIT_PROTOCOL=" + r.Header.Get("Git-Protocol"),
		"GIT_HTTP_MAX_REQUEST_BUFFER=100M", "STANDIN_WORKFLOWS=" + strconv.FormatBool(workflows), "GIT_CONFIG_COUNT=" + strconv.Itoa(len(config)),
	}
	for i, entry := range config {
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, entry[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, entry[1]))
	}
	body := bufio.NewReader(r.Body)
	start, _ := body.Peek(64) // it may be shorter
	switch {
	case r.Method == http.MethodGet:
		s.count("advertise")
	case route == "git-receive-pack":
		s.count("push")
	case bytes.Contains(start, []byte("command=ls-refs")):
		s.count("ls-refs")
	}
	cmd.Stdin, cmd.WaitDelay = body, time.Second
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer func() { stdout.Close(); _ = cmd.Wait() }()
	out := bufio.NewReaderSize(stdout, 128<<10)
	header, err := textproto.NewReader(out).ReadMIMEHeader()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	maps.Copy(w.Header(), header)
	if code, _, ok := strings.Cut(header.Get("Status"), " "); ok {
		status, _ := strconv.Atoi(code)
		w.WriteHeader(status)
	}
	_, _ = io.Copy(&packCounter{s: s, w: w, flush: controller.Flush}, out)
}

// packCounter flushes each write, and counts a response that holds a pack.
type packCounter struct {
	s       *Server
	w       io.Writer
	flush   func() error
	counted bool
}

func (c *packCounter) Write(p []byte) (int, error) {
	if !c.counted && bytes.Contains(p, []byte("packfile\n")) {
		c.counted = true
		c.s.count("pack")
	}
	n, err := c.w.Write(p)
	if err == nil {
		err = c.flush()
	}
	return n, err
}
