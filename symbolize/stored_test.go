package symbolize_test

import (
	"slices"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture/samples"
)

// testdata/version2.zip is an archive of version 2 as WriteArchive first wrote
// it, so never write it anew. It is of a constructed recording: a program ran, was
// overwritten by a build with the function f1 at src:1, and ran again.
func TestArchiveOfVersion2Opens(t *testing.T) {
	r := samples.Open(t, "testdata/version2.zip", nil)
	var got []string
	for s := range samples.All(t, r) {
		got = append(got, stackText(s.Stack))
	}
	if want := []string{"?changed-file", "f1@src:1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
