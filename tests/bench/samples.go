package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/zricethezav/gitleaks/v8/detect"

	"github.com/gitgrant/gitgrant/tests/stack"
)

// sample is a kind of content whose scan is measured.
type sample struct {
	name, path string
	target     int // in core-seconds a GB
	make       sampleMaker
}

type sampleMaker func(*rand.Rand, *detect.Detector) ([]byte, error)

var samples = []sample{
	{"JSON Lines with author, key and api", "events.jsonl", 15, repeated(jsonLine)},
	{"Go source", "all.go", 15, fromGoSource(".", ".go")},
	{"minified JavaScript", "bundle.js", 15, fromGoSource("internal/trace/traceviewer/static", ".min.js")},
	{"prose", "book.txt", 15, fromGoSource("testdata", "Opticks.txt")},
	{"logs", "server.log", 15, repeated(logLine)},
	{"CSV", "orders.csv", 15, repeated(csvLine)},
	{"escaped JSON", "queue.jsonl", 15, repeated(escapedLine)},
	{"base64 of random bytes", "photo.b64", 15, repeated(func(random *rand.Rand) string {
		return base64.StdEncoding.EncodeToString(randomBytes(random, 57)) + "\n"
	})},
	{"base64 of JSON", "messages.txt", 15, repeated(func(random *rand.Rand) string {
		return base64.StdEncoding.EncodeToString([]byte(jsonLine(random))) + "\n"
	})},
	{"the rules' keywords", "words.txt", 15, keywordText},
	{"incompressible data", "noise.dat", 5, func(random *rand.Rand, _ *detect.Detector) ([]byte, error) {
		return randomBytes(random, sampleSize), nil
	}},
}

func repeated(line func(*rand.Rand) string) sampleMaker {
	return func(random *rand.Rand, _ *detect.Detector) ([]byte, error) {
		var text []byte
		for len(text) < sampleSize {
			text = append(text, line(random)...)
		}
		return text, nil
	}
}

// fromGoSource joins real files that come with Go, and repeats them where they are too few.
func fromGoSource(folder, suffix string) sampleMaker {
	return func(*rand.Rand, *detect.Detector) ([]byte, error) {
		root, err := stack.Output(exec.Command("go", "env", "GOROOT"))
		if err != nil {
			return nil, err
		}
		files := os.DirFS(root + "/src")
		var text []byte
		err = fs.WalkDir(files, folder, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case len(text) >= sampleSize:
				return fs.SkipAll
			case path == "cmd": // its generated tables would fill the sample
				return fs.SkipDir
			case err != nil || entry.IsDir() || !strings.HasSuffix(path, suffix):
				return err
			}
			content, err := fs.ReadFile(files, path)
			text = append(text, content...)
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(text) == 0 {
			return nil, fmt.Errorf("%s/src/%s holds no file that ends in %s", root, folder, suffix)
		}
		return bytes.Repeat(text, sampleSize/len(text)+1)[:sampleSize], nil
	}
}

var words = strings.Fields(`order invoice customer report monthly update search cart payment refund review the of and
	shipping address account profile settings export import draft archive summary delayed failed ready`)

func pick(random *rand.Rand, choices []string) string { return choices[random.IntN(len(choices))] }

func phrase(random *rand.Rand, length int, separator string) string {
	parts := make([]string, length)
	for i := range parts {
		parts[i] = pick(random, words)
	}
	return strings.Join(parts, separator)
}

func randomBytes(random *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

func jsonLine(random *rand.Rand) string {
	return fmt.Sprintf(`{"id":%d,"author":"user%d","key":"%s","api":"/v2/%s","text":"%s"}`+"\n",
		random.IntN(1e9), random.IntN(1e5), phrase(random, 2, "-"), phrase(random, 2, "/"), phrase(random, 8, " "))
}

func escapedLine(random *rand.Rand) string {
	body, _ := json.Marshal(jsonLine(random)) // a string always encodes
	return fmt.Sprintf(`{"offset":%d,"note":"caf\u00e9\t%s","body":%s}`+"\n",
		random.IntN(1e9), pick(random, words), body)
}

func logLine(random *rand.Rand) string {
	return fmt.Sprintf("2025-03-14T09:%02d:%02d.%03dZ INFO request=%016x 10.0.%d.%d "+
		`"GET /api/v1/%s?q=%s%%20%s" status=200 auth=session took=%dms`+"\n",
		random.IntN(60), random.IntN(60), random.IntN(1000), random.Uint64(), random.IntN(256), random.IntN(256),
		phrase(random, 2, "/"), pick(random, words), pick(random, words), random.IntN(900))
}

func csvLine(random *rand.Rand) string {
	return fmt.Sprintf("%d,%016x%016x,user%d@example.com,%.2f,\"%s\"\r\n",
		random.IntN(1e9), random.Uint64(), random.Uint64(), random.IntN(1e5),
		random.Float64()*500, phrase(random, 4, " "))
}

// keywordText assigns plain words to the keywords of all rules, so every rule has reason to look at it.
func keywordText(random *rand.Rand, stock *detect.Detector) ([]byte, error) {
	keywords := slices.Sorted(maps.Keys(stock.Config.Keywords))
	return repeated(func(random *rand.Rand) string {
		return fmt.Sprintf("%s %s = \"%s\"\n", pick(random, keywords), pick(random, keywords), phrase(random, 2, " "))
	})(random, stock)
}

const checksumPrefix = `"integrity": "sha512-`

func checksum(random *rand.Rand) string {
	return base64.StdEncoding.EncodeToString(randomBytes(random, 64))
}

// lockFile returns a package-lock.json in which some packages have a keyword in their name, as real ones do.
func lockFile(random *rand.Rand, size int) []byte {
	names := slices.Concat(words, []string{"api", "auth", "keys", "tokens"})
	text := []byte("{\n  \"lockfileVersion\": 3,\n  \"packages\": {\n")
	for len(text) < size {
		name := pick(random, names) + "-" + pick(random, names)
		version := fmt.Sprintf("%d.%d.%d", random.IntN(9), random.IntN(30), random.IntN(9))
		text = fmt.Appendf(text, `    "node_modules/%[1]s": {
      "version": "%[2]s",
      "resolved": "https://registry.example.com/%[1]s/-/%[1]s-%[2]s.tgz",
      %[3]s%[4]s",
      "license": "MIT"
    },
`, name, version, checksumPrefix, checksum(random))
	}
	return append(text, "    \"\": {}\n  }\n}\n"...)
}

// changeChecksum returns a copy of a lock file with one line changed.
func changeChecksum(random *rand.Rand, lock []byte) []byte {
	edited := slices.Clone(lock)
	from := random.IntN(bytes.LastIndex(edited, []byte(checksumPrefix)))
	_, rest, _ := bytes.Cut(edited[from:], []byte(checksumPrefix))
	copy(rest, checksum(random))
	return edited
}
