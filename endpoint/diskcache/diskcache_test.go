package diskcache

import (
	"os"
	"testing"
)

func TestEvictsTheLeastRecentlyUsedButNothingInUse(t *testing.T) {
	dir := t.TempDir()
	adopt := func(string) (string, int64, bool) { return "adopted", 10, true }
	s, err := Open(dir, 20, adopt)
	if err != nil {
		t.Fatal(err)
	}
	use := func(key string) *Item[string] {
		item, _ := s.Get(key, func(dir string) string {
			if err := os.Mkdir(dir, 0o700); err != nil {
				t.Fatal(err)
			}
			return key
		})
		item.SetSize(10)
		return item
	}
	want := func(when string, items map[*Item[string]]bool) {
		t.Helper()
		for item, present := range items {
			if _, err := os.Stat(item.Dir); (err == nil) != present {
				t.Fatalf("%s: %s: %v", when, item.Value, err)
			}
		}
	}
	a, b := use("a"), use("b")
	a.Release()
	b.Release()
	use("a").Release()
	c := use("c")
	want("over budget", map[*Item[string]]bool{a: true, b: false, c: true})
	c.Discard()
	successor := use("c")
	want("discarded in use", map[*Item[string]]bool{c: true, successor: true})
	c.Release()
	s.SetBudget(0)
	want("no budget", map[*Item[string]]bool{a: false, c: false, successor: true})

	if s, err = Open(dir, 20, adopt); err != nil {
		t.Fatal(err)
	}
	if item, _ := s.Get("c", nil); item == nil || item.Value != "adopted" {
		t.Fatalf("after a restart: %+v", item)
	}
}
