package reference

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// files lists the files with an ending under the folders, without Go's tests.
func files(t *testing.T, ending string, folders ...string) (paths []string) {
	t.Helper()
	for _, folder := range folders {
		err := fs.WalkDir(os.DirFS(root), folder, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ending) && !strings.HasSuffix(path, "_test.go") {
				paths = append(paths, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

// matches returns what the pattern's group matches in a text, which must be something.
func matches(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

func productSource(t *testing.T) string {
	var source strings.Builder
	for _, path := range files(t, ".go", "caddymodules", "clients", "endpoint", "grantissuer", "helper", "internal") {
		source.WriteString(read(t, path))
	}
	return source.String()
}

func mentions(t *testing.T, page string, names ...string) {
	t.Helper()
	text := read(t, page)
	for _, name := range names {
		if !strings.Contains(text, "`"+name+"`") {
			t.Errorf("%s lacks `%s`", page, name)
		}
	}
}

func TestAPIPageHasEveryRouteAndNoOther(t *testing.T) {
	const page, prefix = "docs/http-api.md", "/gitgrant/v1/"
	source := productSource(t)
	routes := matches(t, `\bPath: +(?:prefix \+ "|"`+prefix+`)([^"]+)"`, source)
	for _, route := range routes {
		mentions(t, page, prefix+route)
	}
	for _, described := range matches(t, "`"+prefix+"([^`]+)`", read(t, page)) {
		if !slices.Contains(routes, described) {
			t.Errorf("%s has %s, which is no route", page, described)
		}
	}
	mentions(t, page, grant.JWKSPath)
	mentions(t, page, matches(t, `\w+Path += "(/gitgrant/\w+)"`, source)...)
}

func TestAuditPageHasEveryEventAndField(t *testing.T) {
	const page = "docs/audit-record.md"
	events := matches(t, `Event\w+ +Event = "(\w+)"`, productSource(t))
	rows := matches(t, "(?m)^\\| `(\\w+)` \\|", strings.Split(read(t, page), "## Fields")[0])
	for _, event := range events {
		if !slices.Contains(rows, event) {
			t.Errorf("%s lacks the event %s", page, event)
		}
	}
	mentions(t, page, jsonFields(reflect.TypeFor[api.Record]())...)
}

// jsonFields names the fields of a type's JSON, at every depth.
func jsonFields(typ reflect.Type) (names []string) {
	switch typ.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return jsonFields(typ.Elem())
	case reflect.Struct:
		for field := range typ.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !field.IsExported() || name == "-" {
				continue
			}
			if name != "" {
				names = append(names, name)
			}
			names = append(names, jsonFields(field.Type)...)
		}
	}
	return names
}

func TestEnvironmentPageHasEveryVariable(t *testing.T) {
	mentions(t, "docs/environment.md", matches(t, `"(GITGRANT_[A-Z_]+)"`, productSource(t))...)
}

func TestToolsPageHasEveryToolsArguments(t *testing.T) {
	page := read(t, "docs/tools.md")
	cell := func(names string) string {
		if names == "" {
			return " "
		}
		return " `" + strings.Join(strings.Fields(names), "`, `") + "` "
	}
	for _, spec := range forge.Specs {
		row := "|" + cell(string(spec.Tool)) + "|" + cell(spec.Required) + "|" + cell(spec.Optional) + "|"
		if !strings.Contains(page, row) {
			t.Errorf("docs/tools.md lacks the row %s", row)
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, page := range append(files(t, ".md", "docs"), "CONTRIBUTING.md", "SECURITY.md") {
		if !strings.Contains(readme, "]("+page+")") {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	pages := append(files(t, ".md", "docs"), "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md")
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s#%s, which is no heading", page, target, anchor)
			}
		}
	}
}

func anchors(t *testing.T, page string) (list []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range matches(t, `(?m)^#+ (.+)$`, read(t, page)) {
		list = append(list, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return list
}
