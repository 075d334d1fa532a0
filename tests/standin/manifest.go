package standin

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/url"
)

// Manifest is what a new App asks for.
type Manifest struct {
	URL         string            `json:"url"`
	RedirectURL string            `json:"redirect_url"`
	Public      bool              `json:"public"`
	Permissions map[string]string `json:"default_permissions"`
}

// registerManifest acts as if the person confirmed at once.
func (s *Server) registerManifest(w http.ResponseWriter, r *http.Request) {
	var m Manifest
	if json.Unmarshal([]byte(r.PostFormValue("manifest")), &m) != nil || m.URL == "" || m.RedirectURL == "" {
		http.Error(w, "Invalid GitHub App configuration", http.StatusUnprocessableEntity)
		return
	}
	code := rand.Text()
	s.mu.Lock()
	s.manifests[code] = m
	s.mu.Unlock()
	http.Redirect(w, r, m.RedirectURL+"?code="+code+"&state="+url.QueryEscape(r.URL.Query().Get("state")), http.StatusFound)
}

// convertManifest hands out the one App that the stand-in has, once for each code.
func (s *Server) convertManifest(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	_, known := s.manifests[r.PathValue("code")]
	delete(s.manifests, r.PathValue("code"))
	s.mu.Unlock()
	if !known {
		fail(w, http.StatusNotFound, "Not Found")
		return
	}
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(s.AppKey)})
	reply(w, http.StatusCreated, object{"id": 1, "client_id": ClientID, "pem": string(key), "owner": object{"login": Org}, "html_url": "https://" + r.Host + "/apps/gitgrant"})
}
