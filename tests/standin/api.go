package standin

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// granted returns what the App's installation may do.
func (s *Server) granted() map[string]string {
	granted := maps.Clone(allPermissions)
	if s.NoWorkflows {
		delete(granted, "workflows")
	}
	return granted
}

var allPermissions = map[string]string{
	"metadata": "read", "contents": "write", "workflows": "write", "issues": "write", "pull_requests": "write", "organization_custom_properties": "read",
}

// object is a JSON answer.
type object map[string]any

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func fail(w http.ResponseWriter, status int, message string) {
	reply(w, status, object{"message": message})
}

func (s *Server) routeAPI() {
	const properties = "organization_custom_properties"
	routes := map[string]http.HandlerFunc{
		"GET /app/installations":                     s.asApp(s.listInstallations),
		"POST /app/installations/{id}/access_tokens": s.asApp(s.mintToken),
		"GET /installation/repositories":             s.asInstallation("metadata", s.listRepos),
		"GET /repos/{owner}/{name}":                  s.asInstallation("metadata", s.getRepo),
		"GET /repositories/{id}":                     s.asInstallation("metadata", s.getRepo),
		"GET /orgs/" + Org + "/properties/schema":    s.asInstallation(properties, s.propertySchema),
		"GET /orgs/" + Org + "/properties/values":    s.asInstallation(properties, s.propertyValues),
		"POST /app-manifests/{code}/conversions":     s.convertManifest,
		"GET /search/code":                           s.asInstallation("metadata", s.searchCode),
		"GET /search/issues":                         s.asInstallation("metadata", s.searchIssues),
	}
	maps.Copy(routes, s.repoRoutes())
	for pattern, handler := range routes {
		s.api.HandleFunc(strings.Replace(pattern, " ", " "+APIPath, 1), func(w http.ResponseWriter, r *http.Request) {
			if r.UserAgent() == "" {
				fail(w, http.StatusForbidden, "Request forbidden by administrative rules.")
				return
			}
			handler(w, r)
		})
	}
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (s *Server) asApp(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var claims struct {
			Issuer               string `json:"iss"`
			IssuedAt             int64  `json:"iat"` // so a fractional time is refused
			Expires              int64  `json:"exp"`
			jwt.RegisteredClaims `json:"-"`
		}
		_, err := jwt.ParseWithClaims(bearer(r), &claims, func(*jwt.Token) (any, error) { return s.AppKey.Public(), nil }, jwt.WithValidMethods([]string{"RS256"}))
		switch now := s.now().Unix(); {
		case err != nil || claims.Issuer != ClientID:
			fail(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
		case claims.IssuedAt == 0 || claims.IssuedAt > now:
			fail(w, http.StatusUnauthorized, "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued")
		case claims.Expires <= now || claims.Expires > now+600:
			fail(w, http.StatusUnauthorized, "'Expiration time' claim ('exp') is not within ten minutes")
		default:
			next(w, r)
		}
	}
}

func (s *Server) asInstallation(permission string, next func(http.ResponseWriter, *http.Request, *token)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch t, lagging := s.liveToken(bearer(r)); {
		case t == nil || lagging:
			fail(w, http.StatusUnauthorized, "Bad credentials")
		case permission != "metadata" && t.Permissions[permission] == "":
			fail(w, http.StatusForbidden, "Resource not accessible by integration")
		default:
			next(w, r, t)
		}
	}
}

// page returns the requested page, of at most 100 items, and links to the next.
func page[T any](w http.ResponseWriter, r *http.Request, items []T) []T {
	query := r.URL.Query()
	size, err := strconv.Atoi(query.Get("per_page"))
	if err != nil || size < 1 {
		size = 30
	}
	number, _ := strconv.Atoi(query.Get("page"))
	size, number = min(size, 100), max(number, 1)
	if number*size < len(items) {
		query.Set("page", strconv.Itoa(number+1))
		w.Header().Set("Link", fmt.Sprintf(`<https://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
	}
	return append([]T{}, items[min((number-1)*size, len(items)):min(number*size, len(items))]...)
}

func (s *Server) listInstallations(w http.ResponseWriter, r *http.Request) {
	s.count("list")
	reply(w, http.StatusOK, page(w, r, []object{{
		"id": installationID, "account": object{"login": Org}, "target_type": "Organization",
		"permissions": s.granted(),
	}}))
}

func (s *Server) mintToken(w http.ResponseWriter, r *http.Request) {
	var mint Mint
	if r.PathValue("id") != strconv.Itoa(installationID) {
		fail(w, http.StatusNotFound, "Not Found")
		return
	}
	if json.NewDecoder(r.Body).Decode(&mint) != nil {
		fail(w, http.StatusBadRequest, "Problems parsing JSON")
		return
	}
	granted := s.granted()
	if len(mint.Permissions) == 0 {
		mint.Permissions = granted
	}
	for name, level := range mint.Permissions {
		if granted[name] != level && (granted[name] != "write" || level != "read") {
			fail(w, http.StatusUnprocessableEntity, "The permissions requested are not granted to this installation.")
			return
		}
	}
	t := &token{Mint: mint, expires: s.now().Add(time.Hour).Truncate(time.Second), lag: s.behaves().Lag}
	if len(mint.RepositoryIDs) > 0 && len(s.visible(t)) != len(mint.RepositoryIDs) {
		fail(w, http.StatusUnprocessableEntity, "There is at least one repository that does not exist or is not accessible to the parent installation.")
		return
	}
	secret := "ghs_1_" + TokenMarker + "_" + strings.Repeat(rand.Text(), 19)
	s.mu.Lock()
	s.tokens[secret], s.mints = t, append(s.mints, mint)
	s.mu.Unlock()
	reply(w, http.StatusCreated, object{"token": secret, "expires_at": t.expires.UTC(), "permissions": mint.Permissions})
}

func (t *token) reaches(r repo) bool {
	return r.private() && (len(t.RepositoryIDs) == 0 || slices.Contains(t.RepositoryIDs, r.ID))
}

func (s *Server) visible(t *token) []repo {
	return slices.DeleteFunc(s.scan(Org), func(r repo) bool { return !t.reaches(r) })
}

func (s *Server) listRepos(w http.ResponseWriter, r *http.Request, t *token) {
	repos := s.visible(t)
	reply(w, http.StatusOK, object{"total_count": len(repos), "repositories": page(w, r, repos)})
}

func (s *Server) getRepo(w http.ResponseWriter, r *http.Request, t *token) {
	found, ok := s.find(r.PathValue("owner"), r.PathValue("name"))
	for _, each := range s.visible(t) {
		if strconv.FormatInt(each.ID, 10) == r.PathValue("id") {
			reply(w, http.StatusOK, each)
			return
		}
	}
	switch {
	case !ok || !t.reaches(found):
		fail(w, http.StatusNotFound, "Not Found")
	case !strings.EqualFold(found.FullName, r.PathValue("owner")+"/"+r.PathValue("name")):
		http.Redirect(w, r, fmt.Sprintf("https://%s%s/repositories/%d", r.Host, APIPath, found.ID), http.StatusMovedPermanently)
	default:
		reply(w, http.StatusOK, found)
	}
}

// propertySchema has one property that only the organisation sets, and one that a repository's admins can.
func (*Server) propertySchema(w http.ResponseWriter, _ *http.Request, _ *token) {
	reply(w, http.StatusOK, []object{
		{"property_name": "team", "value_type": "multi_select", "values_editable_by": "org_actors"},
		{"property_name": "label", "value_type": "string", "values_editable_by": "org_and_repo_actors"},
	})
}

func (s *Server) propertyValues(w http.ResponseWriter, r *http.Request, t *token) {
	entries := []object{}
	for _, each := range page(w, r, s.visible(t)) {
		values := []object{}
		for name, list := range each.properties() {
			value := object{"property_name": name, "value": list}
			if len(list) == 1 {
				value["value"] = list[0]
			}
			values = append(values, value)
		}
		entries = append(entries, object{"repository_id": each.ID, "repository_full_name": each.FullName, "properties": values})
	}
	reply(w, http.StatusOK, entries)
}
