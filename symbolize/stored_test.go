package symbolize_test

import (
	"slices"
	"testing"

	"github.com/perfsym/perfsym/symbolize"
)

// testdata/version2.zip is an archive of version 2 as WriteArchive first wrote
// it, so never write it anew. It is of a constructed recording: a program ran, was
// overwritten by a build with the function f1 at src:1, and ran again.
func TestArchiveOfVersion2Opens(t *testing.T) {
	r, err := symbolize.Open(t.Context(), "testdata/version2.zip", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var got []string
	for s, err := range r.All() {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, stackText(s.Stack))
	}
	if want := []string{"?changed-file", "f1@src:1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
