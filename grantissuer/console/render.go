package console

import (
	"bytes"
	"embed"
	"fmt"
	"hash/crc32"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/gitgrant/gitgrant/grantissuer/identity"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

//go:embed templates static
var files embed.FS

const htmlType = "text/html; charset=utf-8"

// HTML escaping keeps text out of the markup. line and block also spell out what could hide or reorder it.
var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"line":    func(value any) string { return safetext.Line(fmt.Sprint(value)) },
	"lines":   func(text string) string { return safetext.Block(strings.ReplaceAll(text, "\r\n", "\n")) },
	"join":    strings.Join,
	"minus":   func(a, b int) int { return a - b },
	"count":   func(n int, noun string) string { return english.Plural(n, noun, "") },
	"iso":     func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"utc":     func(t time.Time) string { return t.UTC().Format("2 Jan 15:04 UTC") },
	"left":    func(t time.Time) time.Duration { return max(time.Until(t), 0).Round(time.Second) },
	"subject": func(message string) string { first, _, _ := strings.Cut(message, "\n"); return first },
	"body":    func(message string) string { _, rest, _ := strings.Cut(message, "\n"); return strings.TrimSpace(rest) },
	"static":  staticURL,
}).ParseFS(files, "templates/*.html"))

func staticURL(name string) (string, error) {
	content, err := files.ReadFile("static/" + name)
	return fmt.Sprintf("%sstatic/%s?%08x", api.ConsolePath, name, crc32.ChecksumIEEE(content)), err
}

// view is what every template gets.
type view[T any] struct {
	Name, Title string
	Caller      identity.Caller
	CSRF        string
	Data        T
}

// render writes a whole page. A script that refreshes part of one asks for the template alone.
func render[T any](v *visit, name, title string, data T) error {
	parts := []string{"top", name, "bottom"}
	if v.isFragment() {
		parts = parts[1:2]
	}
	var page bytes.Buffer
	for _, part := range parts {
		if err := templates.ExecuteTemplate(&page, part, view[T]{name, title, v.caller, v.csrf, data}); err != nil {
			return err
		}
	}
	v.w.Header().Set("Content-Type", htmlType)
	_, _ = page.WriteTo(v.w) // a browser that has left needs no page
	return nil
}

func (v *visit) isFragment() bool { return v.r.Header.Get("Gitgrant-Fragment") != "" }
