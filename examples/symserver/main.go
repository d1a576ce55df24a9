// Symserver names addresses for other programs, over HTTP. It finds files by path
// below one directory, and by build ID there and in perf's cache.
//
//	POST /pprof           a pprof profile; the answer is the same, symbolized
//	POST /offsets/BUILDID a JSON list of file offsets; the answer lists their names
//	POST /stack           a JSON snapshot of a thread; the answer lists its functions
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
	"github.com/perfsym/perfsym/symbolize/unwind"
)

func main() {
	addr := flag.String("listen", "localhost:7070", "the address to serve")
	root := flag.String("root", ".", "the directory that holds the binaries")
	flag.Parse()
	server := &http.Server{Addr: *addr, Handler: handler(*root), ReadTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

// A service shares one Symbolizer among all requests, so a file is loaded once.
type service struct{ *symbolize.Symbolizer }

func handler(root string) http.Handler {
	s := service{symbolize.NewSymbolizer(&symbolize.Options{Root: symbolize.Dir(root), MemoryLimit: 1 << 30})}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request) error{
		"POST /pprof": s.pprof, "POST /offsets/{id}": s.offsets, "POST /stack": s.stack,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			}
		})
	}
	return http.MaxBytesHandler(mux, 16<<20)
}

func (s service) pprof(w http.ResponseWriter, r *http.Request) error {
	p, err := profile.Parse(r.Body)
	if err != nil {
		return err
	}
	if _, err := export.SymbolizePprof(r.Context(), s.Symbolizer, p); err != nil {
		return err
	}
	return p.Write(w)
}

func (s service) offsets(w http.ResponseWriter, r *http.Request) error {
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
	return answer(w, frames, "")
}

func (s service) stack(w http.ResponseWriter, r *http.Request) error {
	var in struct {
		Arch, Maps string // as from uname -m, and the text of /proc/PID/maps
		Regs       unwind.Regs
		Stack      []byte // from Regs.SP up
	}
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return err
	}
	list, err := maps.Parse(strings.NewReader(in.Maps))
	if err != nil {
		return err
	}
	space := new(maps.Space)
	for _, m := range list {
		space.Mmap(m)
	}
	u, err := unwind.New(s.Symbolizer, in.Arch)
	if err != nil {
		return err
	}
	var stack unwind.Stack
	if stack, err = u.Unwind(r.Context(), space, in.Regs, in.Stack); err != nil {
		return err
	}
	if err := s.Mapped(r.Context(), stack.Frames); err != nil {
		return err
	}
	return answer(w, stack.Frames, stack.Cut)
}

// answer writes the name of each frame or why it has none, and why any are missing.
func answer(w http.ResponseWriter, frames []symbolize.Frame, cut string) error {
	type entry struct{ Name, Reason string }
	list := make([]entry, len(frames))
	for i, f := range frames {
		if f.Symbol != nil {
			list[i].Name = f.Symbol.Name
		} else {
			list[i].Reason = f.Reason.String()
		}
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(struct {
		Frames []entry
		Cut    string
	}{list, cut})
}
