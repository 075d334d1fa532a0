package standin

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const (
	storagePath = "/-/storage/"
	lfsType     = "application/vnd.git-lfs+json"
)

type lfsObject struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

type lfsBatch struct {
	Operation string
	Objects   []lfsObject
}

// LFSPath returns where a bare repository keeps an LFS object.
func LFSPath(dir, oid string) string { return filepath.Join(dir, "lfs", filepath.Base(oid)) }

// signature stands for that of a storage URL. It holds the marker, so a leak of the URL can be searched for.
func (s *Server) signature(method, path string) string {
	return fmt.Sprintf("%s.%x", TokenMarker, sha256.Sum256([]byte(s.UserToken+method+path)))
}

func (s *Server) serveBatch(w http.ResponseWriter, r *http.Request, target repo, batch lfsBatch) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8") // not the type that was asked for
	switch {
	case batch.Operation == "":
		w.WriteHeader(http.StatusNotFound) // locks, too
		return
	case !strings.HasPrefix(r.Header.Get("Accept"), lfsType):
		w.WriteHeader(http.StatusNotAcceptable)
		return
	case len(batch.Objects) > 100:
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		return
	}
	answers := []object{}
	for _, o := range batch.Objects {
		path := storagePath + target.FullName + "/" + o.OID
		action := func(method string) object {
			return object{"href": "https://" + r.Host + path + "?signature=" + s.signature(method, path), "header": object{"X-Storage": "signed"}}
		}
		answer := object{"oid": o.OID, "size": o.Size, "authenticated": true}
		switch _, missing := os.Stat(LFSPath(target.dir, o.OID)); {
		case batch.Operation == "upload" && missing != nil:
			answer["actions"] = object{"upload": action(http.MethodPut), "verify": action(http.MethodPost)}
		case batch.Operation == "upload":
		case missing != nil:
			answer["error"] = object{"code": http.StatusNotFound, "message": "Object does not exist on the server"}
		default:
			answer["actions"] = object{"download": action(http.MethodGet)}
		}
		answers = append(answers, answer)
	}
	_ = json.NewEncoder(w).Encode(object{"transfer": "basic", "objects": answers})
}

// serveStorage refuses a second credential beside the signature, as a real object store does.
func (s *Server) serveStorage(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("signature") != s.signature(r.Method, r.URL.Path) || r.Header.Get("X-Storage") == "" || r.Header.Get("Authorization") != "" {
		http.Error(w, "SignatureDoesNotMatch", http.StatusForbidden)
		return
	}
	name, oid := path.Split(strings.TrimPrefix(r.URL.Path, storagePath))
	file := LFSPath(filepath.Join(s.Root, strings.TrimSuffix(name, "/")+".git"), oid)
	switch r.Method {
	case http.MethodGet:
		http.ServeFile(w, r, file)
	case http.MethodPost:
		if _, err := os.Stat(file); err != nil {
			http.NotFound(w, r)
		}
	default:
		content, err := io.ReadAll(r.Body)
		if err != nil || r.ContentLength < 0 || fmt.Sprintf("%x", sha256.Sum256(content)) != oid ||
			os.MkdirAll(filepath.Dir(file), 0o755) != nil || os.WriteFile(file, content, 0o644) != nil {
			http.Error(w, "BadDigest", http.StatusBadRequest)
		}
	}
}
