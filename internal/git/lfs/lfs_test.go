package lfs

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gitgrant/gitgrant/internal/git/pktline"
	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

func TestOnlyTheRightContentArrivesWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content, sent := rapid.SliceOfN(rapid.ByteMax(1), 1, 3).Draw(t, "content"), rapid.SliceOfN(rapid.ByteMax(1), 0, 3).Draw(t, "sent")
		object := Object{fmt.Sprintf("%x", sha256.Sum256(content)), int64(len(content))}
		var got bytes.Buffer
		err := object.Copy(&got, bytes.NewReader(sent))
		if right := bytes.HasPrefix(sent, content); right != (err == nil) || right != (got.Len() == len(content)) {
			t.Fatalf("got %v, %v", got.Bytes(), err)
		}
	})
}

func FuzzPointer(f *testing.F) {
	seed := "version https://git-lfs.github.com/spec/v1\r\noid sha256:" + strings.Repeat("a", 64) + "\r\nsize 12\r\n"
	if object, isPointer := ParsePointer(seed); !isPointer || object.Size != 12 {
		f.Fatalf("the seed is read as %v, %v", object, isPointer)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text string) {
		object, isPointer := ParsePointer(text)
		listed, err := ReadList(pktline.NewReader(bytes.NewReader(EncodeList([]Object{object}))))
		if isPointer && (err != nil || listed[0] != object || !filepath.IsLocal(object.String()) || object.Size < 0) {
			t.Fatalf("%v is listed as %v, %v", object, listed, err)
		}
	})
}
