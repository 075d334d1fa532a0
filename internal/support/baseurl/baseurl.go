// Package baseurl checks and normalises the URLs of gateways and forges.
package baseurl

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

var hostShape = regexp.MustCompile(`^([a-z0-9._-]+|\[[0-9a-f:.]+\])(:[0-9]+)?$`)

// Parse returns raw in normal form: lower-case host, no default port, no final slash.
// It admits https, and http on loopback only.
func Parse(raw string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	switch {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || !hostShape.MatchString(strings.ToLower(u.Host)):
		return "", fmt.Errorf("%q is not a URL: write it as https://host", raw)
	case u.User != nil:
		return "", errors.New("the URL holds a user or password: remove it")
	case u.RawQuery != "" || u.Fragment != "":
		return "", fmt.Errorf("%q has a query or fragment: remove it", raw)
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		return "", fmt.Errorf("%q is plain http off loopback: use https", raw)
	}
	return OriginOf(u) + strings.TrimRight(u.EscapedPath(), "/"), nil
}

// ParseOrigin is Parse for a URL that may have no path.
func ParseOrigin(raw string) (string, error) {
	base, err := Parse(raw)
	if err == nil && strings.Count(base, "/") > 2 {
		return "", fmt.Errorf("%q has a path: give only the scheme and host", raw)
	}
	return base, err
}

// OriginOf returns the scheme and host of u in normal form.
func OriginOf(u *url.URL) string {
	port := ":443"
	if u.Scheme == "http" {
		port = ":80"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), port)
}

// Host returns the host and port of an origin.
func Host(origin string) string {
	_, host, _ := strings.Cut(origin, "://")
	return host
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// GitHubAPI returns the API's URL for github.com, GHE.com or an Enterprise Server.
func GitHubAPI(origin string) string {
	if host := Host(origin); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return "https://api." + host
	}
	return origin + "/api/v3"
}
