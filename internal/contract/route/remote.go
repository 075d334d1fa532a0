// Package route decides on an agent's machine whether a remote belongs to a governed owner, however it is spelled.
package route

import (
	"net/url"
	"strings"
)

// Remote is a URL as git reads it, without its login.
type Remote struct {
	Scheme string // "ssh" also for the scp form, and empty for a local path
	Host   string // in lower case, without a final dot
	Alias  string // the host as typed, which is how ssh's config knows it
	Port   string // empty for the default
	Path   string // without slashes around it
}

// Parse reads any of git's URL forms. It is more lenient than net/url, because git and curl are.
func Parse(text string) Remote {
	text = strings.TrimPrefix(text, "gitgrant::")
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL {
		return parseSCP(text)
	}
	r := Remote{Scheme: strings.ToLower(scheme)}
	if _, inner, named := strings.Cut(r.Scheme, "::"); named {
		r.Scheme = inner
	}
	ends := "/?#"
	if r.Scheme == "ssh" || r.Scheme == "git+ssh" || r.Scheme == "ssh+git" {
		r.Scheme, ends = "ssh", "/"
		rest = unescape(rest)
	}
	rest = strings.TrimLeft(rest, "/")
	end := strings.IndexAny(rest, ends)
	if end < 0 {
		end = len(rest)
	}
	if r.Scheme == "file" {
		return Remote{Path: rest}
	}
	r.setAuthority(rest[:end])
	r.Path = strings.Trim(rest[end:], "/")
	if r.Scheme == "https" && r.Port == "443" || r.Scheme == "http" && r.Port == "80" {
		r.Port = ""
	}
	return r
}

func parseSCP(text string) Remote {
	firstPart, _, _ := strings.Cut(text, "/")
	afterBrackets := strings.LastIndex(firstPart, "]") + 1
	colon := strings.Index(firstPart[afterBrackets:], ":")
	if colon < 0 {
		return Remote{Path: text}
	}
	colon += afterBrackets
	authority := text[:colon]
	if strings.Count(authority, ":") == 1 { // [user@host:port]:path
		authority = strings.NewReplacer("[", "", "]", "").Replace(authority)
	}
	r := Remote{Scheme: "ssh", Path: strings.Trim(text[colon+1:], "/")}
	r.setAuthority(authority)
	return r
}

// OverSSH returns the remote at a path of ssh's destination, which is [user@]host.
func OverSSH(destination, path string) Remote {
	r := Remote{Scheme: "ssh", Path: strings.Trim(path, "/")}
	r.setHost(destination[strings.LastIndex(destination, "@")+1:])
	return r
}

func (r *Remote) setAuthority(authority string) {
	host := authority[strings.LastIndex(authority, "@")+1:]
	if colon := strings.LastIndex(host, ":"); colon > strings.LastIndex(host, "]") {
		host, r.Port = host[:colon], strings.TrimLeft(host[colon+1:], "0")
	}
	r.setHost(unescape(host))
}

func (r *Remote) setHost(host string) {
	r.Alias = strings.Trim(host, "[]")
	r.Host = strings.TrimRight(strings.ToLower(r.Alias), ".")
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// IsHTTP reports whether git would use its HTTP transport.
func (r Remote) IsHTTP() bool { return r.Scheme == "https" || r.Scheme == "http" }

// IsOn reports whether the remote is on the forge at origin. Only HTTP's port tells two forges on a host apart.
func (r Remote) IsOn(origin string) bool {
	forge := Parse(origin)
	if r.IsHTTP() && r.Port != forge.Port {
		return false
	}
	return r.Host == forge.Host || r.Host == "www."+forge.Host || r.Host == "ssh."+forge.Host
}

// Owner returns the first part of the path, in lower case.
func (r Remote) Owner() string {
	owner, _, _ := strings.Cut(r.Path, "/")
	return strings.ToLower(owner)
}

// isAmbiguous reports a path that a forge might read as another owner's than it seems to name.
func (r Remote) isAmbiguous() bool {
	path := "/" + r.Path + "/"
	return strings.ContainsAny(path, `%\`) || strings.Contains(path, "/../") || strings.Contains(path, "/./")
}
