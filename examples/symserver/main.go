// Symserver names addresses for other programs, over HTTP. It finds files by path
// below one directory, and by build ID there and in perf's cache.
//
//	POST /pprof           a pprof profile; the answer is the same, symbolized
//	POST /offsets/BUILDID a JSON list of file offsets; the answer lists their names
package main

import (
	"encoding/json"
	"flag"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func main() {
	addr := flag.String("listen", "localhost:7070", "the address to serve")
	root := flag.String("root", ".", "the directory that holds the binaries")
	flag.Parse()
	server := &http.Server{Addr: *addr, Handler: handler(*root), ReadTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

// handler shares one Symbolizer among all requests, so a file is loaded once.
func handler(root string) http.Handler {
	s := symbolize.NewSymbolizer(&symbolize.Options{Root: symbolize.Dir(root), MemoryLimit: 1 << 30})
	mux := http.NewServeMux()
	route := func(pattern string, serve func(*symbolize.Symbolizer, io.Writer, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(s, w, r); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			}
		})
	}
	route("POST /pprof", pprof)
	route("POST /offsets/{id}", offsets)
	return http.MaxBytesHandler(mux, 16<<20)
}

func pprof(s *symbolize.Symbolizer, w io.Writer, r *http.Request) error {
	p, err := profile.Parse(r.Body)
	if err != nil {
		return err
	}
	if _, err := export.SymbolizePprof(r.Context(), s, p); err != nil {
		return err
	}
	return p.Write(w)
}

func offsets(s *symbolize.Symbolizer, w io.Writer, r *http.Request) error {
	id, err := buildid.Parse(r.PathValue("id"))
	if err != nil {
		return err
	}
	var offsets []uint64
	if err := json.NewDecoder(r.Body).Decode(&offsets); err != nil {
		return err
	}
	frames := make([]symbolize.Frame, len(offsets))
	for i, off := range offsets {
		frames[i].Addr = off
	}
	if err := s.Offsets(r.Context(), id, frames); err != nil {
		return err
	}
	type answer struct{ Name, Reason string }
	answers := make([]answer, len(frames))
	for i, f := range frames {
		if f.Symbol != nil {
			answers[i].Name = f.Symbol.Name
		} else {
			answers[i].Reason = f.Reason.String()
		}
	}
	return json.NewEncoder(w).Encode(answers)
}
