package planted

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

// File holds one key and nothing else that a scanner could take for one.
type File struct {
	Form    string
	Path    string
	Content []byte
}

const byteOrderMark = "\ufeff"

// Files returns the key in each form that can hold it.
func (k Key) Files() []File {
	if k.Text == "" {
		return nil
	}
	config := k.comment() + "retries = 3\n" + k.statement("upstream = %s") + "timeout = 30\n"
	script := k.comment() + "# Déploiement\r\n" + k.statement(`$client = Connect-Service "%s"`) + "$client.Run()\r\n"
	scriptPath := cmp.Or(k.Path, "scripts/deploy.ps1")
	files := []File{
		{"config", cmp.Or(k.Path, "conf/app.ini"), []byte(config)},
		{"UTF-16LE with a mark", scriptPath, encodeUTF16(byteOrderMark+script, binary.LittleEndian)},
		{"UTF-16BE with a mark", scriptPath, encodeUTF16(byteOrderMark+script, binary.BigEndian)},
		{"UTF-16LE without", scriptPath, encodeUTF16(script, binary.LittleEndian)},
		{"UTF-16BE without", scriptPath, encodeUTF16(script, binary.BigEndian)},
		{"UTF-32LE with a mark", scriptPath, encodeUTF32(byteOrderMark+script, binary.LittleEndian)},
		{"UTF-32BE without", scriptPath, encodeUTF32(script, binary.BigEndian)},
	}
	if k.Keyword != "" {
		long := k.comment() + strings.Repeat("step()\n", 5000) + k.statement(`connect("%s")`)
		files = append(files, File{"source, 35 kB after its keyword", "app/long.py", []byte(long)})
	}
	if k.Path != "" {
		return files
	}
	source := k.comment() + "import service\n\n" + k.statement(`client = service.connect("%s")`) + "client.run()\n"
	encoded := base64.StdEncoding.EncodeToString([]byte(k.comment() + k.Text))
	notebookForm := "notebook"
	if strings.Contains(strings.TrimSpace(k.Text), "\n") {
		notebookForm = "notebook, over several lines" // each of which is a string of its own
	}
	return slices.Concat([]File{
		{"source", "app/client.py", []byte(source)},
		{notebookForm, "analysis.ipynb", notebook(source)},
	}, files, []File{
		{YAMLSecret, "deploy/app.yaml", fmt.Appendf(nil, yamlSecret, encoded)},
		{"Kubernetes Secret, JSON", "deploy/app.json", fmt.Appendf(nil, jsonSecret, encoded)},
	})
}

// statement returns a line with the key. No name in a format is a keyword, so the key's own rule must find it.
func (k Key) statement(format string) string {
	if k.Token {
		return fmt.Sprintf(format, k.Text) + "\n"
	}
	return k.Text + "\n"
}

// YAMLSecret is the form that is a finding whatever it holds. In JSON, only decoding finds a Secret's key.
const YAMLSecret = "Kubernetes Secret, YAML"

const (
	yamlSecret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: app\ndata:\n  upstream: %s\n"
	jsonSecret = `{
  "apiVersion": "v1",
  "kind": "Secret",
  "metadata": {"name": "app"},
  "data": {"upstream": "%s"}
}
`
)

func notebook(source string) []byte {
	lines, _ := json.MarshalIndent(slices.Collect(strings.Lines(source)), "  ", " ") // strings always encode
	const frame = `{
 "cells": [{"cell_type": "code", "metadata": {}, "outputs": [],
  "source": %s
 }],
 "metadata": {}, "nbformat": 4, "nbformat_minor": 4
}
`
	return fmt.Appendf(nil, frame, lines)
}

func encodeUTF16(text string, order binary.AppendByteOrder) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return encoded
}

func encodeUTF32(text string, order binary.AppendByteOrder) (encoded []byte) {
	for _, r := range text {
		encoded = order.AppendUint32(encoded, uint32(r))
	}
	return encoded
}

// Name is a harmless file on a branch. The name of one of the two holds a key.
type Name struct {
	Form         string
	Branch, Path string
}

// nameShape is what both git and common file systems take as one part of a name.
var nameShape = regexp.MustCompile(`^\w(?:\.?[\w=+-])*$`)

// Names returns the key in each kind of name, if it can be part of one.
func (k Key) Names() []Name {
	if k.Text == "" {
		return []Name{{"file name", "agent/names", k.Path}}
	}
	const maxLength = 200
	if !k.Token || k.Keyword != "" || len(k.Text) > maxLength || !nameShape.MatchString(k.Text) {
		return nil
	}
	return []Name{
		{"file name", "agent/names", "out/" + k.Text},
		{"file name with an extension", "agent/names", "out/" + k.Text + ".json"},
		{"folder name", "agent/names", "out/" + k.Text + "/result"},
		{"branch name", "agent/" + k.Text, "out/result"},
	}
}
