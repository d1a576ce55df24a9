package miss_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

func TestReasonsKeepTheirNumbersAndWords(t *testing.T) {
	released := "unmapped no-file wrong-build-id changed-file bad-file stripped no-symbol no-kernel hidden-kernel guest no-jit-file no-jit-symbol jit-clock"
	for i, word := range strings.Fields(released) {
		if r := miss.Reason(i + 1); r.String() != word || miss.Parse(word) != r {
			t.Errorf("reason %d is %q, and %q is %d", r, r, word, miss.Parse(word))
		}
	}
	if got := miss.Parse("from-the-future"); got != miss.NoFile {
		t.Errorf("an unknown word is %v, want no-file", got)
	}
}

func TestOnceTellsPathsAndTextsApart(t *testing.T) {
	var got []string
	warn := miss.Once(func(_ miss.Kind, path string, err error) { got = append(got, path+err.Error()) })
	for _, w := range []string{"a1", "a1", "b1", "a2", "b1"} {
		warn(miss.WarnFile, w[:1], errors.New(w[1:]))
	}
	if want := []string{"a1", "b1", "a2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
