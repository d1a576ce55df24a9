package debuginfod_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/buildid/debuginfod"
)

func Example() {
	// A server that has no files. FromEnv gives a Client for the user's servers.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println(r.Method, r.URL)
		http.NotFound(w, r)
	}))
	defer server.Close()
	dir, err := os.MkdirTemp("", "cache")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	client := &debuginfod.Client{URLs: []string{server.URL}, CacheDir: dir}

	id, err := buildid.Parse("93ac61ec5a8eb1396f9fbd350e3169a558528a40")
	if err != nil {
		log.Fatal(err)
	}
	f, err := client.Find(context.Background(), buildid.Request{ID: id, Kind: buildid.Debug})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		fmt.Println("no server has the file")
	case err != nil:
		log.Fatal(err)
	default:
		defer f.Close()
	}
	// Output:
	// GET /buildid/93ac61ec5a8eb1396f9fbd350e3169a558528a40/debuginfo
	// no server has the file
}
