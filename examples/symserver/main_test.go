package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/fixture"
)

func TestRequests(t *testing.T) {
	file, offset := fixture.ELF(t, "\xab\xcd\xef\x01", "work")
	root := t.TempDir()
	for _, name := range []string{"app", "usr/lib/debug/.build-id/ab/cdef01.debug"} {
		name = filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, file, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	h := handler(root)
	post := func(path string, body []byte) string {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body)))
		return w.Body.String()
	}

	const work = `{"Name":"work","Reason":""}`
	for _, c := range []struct{ path, body, want string }{
		{"/offsets/abcdef01", fmt.Sprintf("[%d, %d]", offset+15, offset+16), `[` + work + `,{"Name":"","Reason":"no-symbol"}]`},
		{"/offsets/abcdef02", fmt.Sprintf("[%d]", offset), `[{"Name":"","Reason":"no-file"}]`},
		{"/offsets/abcdef01", "[", "unexpected EOF"},
	} {
		if got := post(c.path, []byte(c.body)); got != c.want+"\n" {
			t.Errorf("%s %s:\ngot  %swant %s", c.path, c.body, got, c.want)
		}
	}

	m := &profile.Mapping{ID: 1, Start: 0x50000, Limit: 0x60000, File: "/moved/app", BuildID: "abcdef01"}
	p := &profile.Profile{Mapping: []*profile.Mapping{m}, Location: []*profile.Location{{ID: 1, Mapping: m, Address: 0x50004 + offset}}}
	var raw bytes.Buffer
	if err := p.Write(&raw); err != nil {
		t.Fatal(err)
	}
	p, err := profile.ParseData([]byte(post("/pprof", raw.Bytes())))
	if err != nil || len(p.Function) != 1 || p.Function[0].Name != "work" {
		t.Errorf("error %v, profile %v", err, p)
	}
}
