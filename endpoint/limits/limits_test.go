package limits

import (
	"testing"
)

func TestStrictestCountsDefaultsAndIgnoresOrder(t *testing.T) {
	a, b := Limits{Objects: 5, ObjectSize: 8 << 30}, Limits{Objects: 9}
	want := Limits{Objects: 5}.WithDefaults()
	for _, all := range [][]Limits{{a, b}, {b, a}} {
		if got := Strictest(all); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
