// Package web serves pprof's interface for a profile, to this machine alone, or
// saves its flame graph.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/pprof/driver"
	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/cmd/internal/console"
)

// Listen listens on a TCP address such as "localhost:8080". With no host it
// means 127.0.0.1, and with port 0 any free port. Other hosts than loopback are
// refused: the interface has no login and shows source files.
func Listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("%s is not a loopback address; to look from another machine, forward the port with ssh -L", host)
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}

// Options configure [Serve] and [WriteHTML].
type Options struct {
	Browser    bool   // open the page in the user's browser
	SourcePath string // where to look for source files, as for pprof -source_path
	// Threads gives each thread a box at the root of the flame graph. Otherwise
	// threads of one name share theirs, and a comparison has none.
	Threads bool
	// Base, if not nil, is an earlier profile. The pages show what has changed.
	Base *profile.Profile
}

// Serve tells c the address of the page, and serves it on l until ctx ends.
// Then it returns nil. It may change the profiles. Because pprof keeps its
// settings in global variables, only one call of this or of [WriteHTML] may run
// at a time.
func Serve(ctx context.Context, l net.Listener, p *profile.Profile, c *console.Console, o Options) error {
	hideSpecialFiles(p, o.SourcePath)
	if o.Base != nil {
		hideSpecialFiles(o.Base, o.SourcePath)
	}
	threads := busiestThreads(p)
	return run(p, l.Addr().String(), ui{console: c, browser: o.Browser}, o, func(pages map[string]http.Handler) error {
		flame := pages["/flamegraph"]
		pages["/flamegraph"] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			page, err := flameGraph(flame, r, w.Header())
			if err == nil && o.Base == nil {
				page, err = addThreadMenu(page, threads, r.URL.Query())
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			_, _ = w.Write(page) // it fails only if the browser has left
		})
		server := &http.Server{Handler: handler(pages), ReadHeaderTimeout: 10 * time.Second}
		defer context.AfterFunc(ctx, func() { server.Close() })()
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
}

// WriteHTML writes the flame graph as a page that needs no server. It may change
// the profiles.
func WriteHTML(w io.Writer, p *profile.Profile, c *console.Console, o Options) error {
	return run(p, "localhost:0", ui{console: c, offline: true}, o, func(pages map[string]http.Handler) error {
		r := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/flamegraph"}}
		page, err := flameGraph(pages[r.URL.Path], r, make(http.Header))
		if err == nil {
			_, err = w.Write(standalone(page))
		}
		return err
	})
}

// run starts pprof, which gives its pages to use and itself listens nowhere.
func run(p *profile.Profile, address string, u ui, o Options, use func(map[string]http.Handler) error) error {
	f := flags{"http": address, "source_path": o.SourcePath, "tagroot": commLabel}
	switch {
	case len(p.Sample) == 0:
		return errors.New("there are no samples to show")
	case o.Base == nil:
		labelThreads(p)
		if o.Threads {
			f["tagroot"] = threadLabel
		}
	case len(o.Base.Sample) == 0:
		return errors.New("the base has no samples to compare with")
	case o.Base.DefaultSampleType != p.DefaultSampleType:
		return fmt.Errorf("the base counts %s and the recording %s; record both with the same event, or choose it with --event",
			strings.TrimSuffix(o.Base.DefaultSampleType, "_event"), strings.TrimSuffix(p.DefaultSampleType, "_event"))
	default:
		// Two builds of a program often have different names.
		f["diff_base"], f["tagroot"] = baseSource, ""
		matchFunctions(o.Base)
		matchFunctions(p)
	}
	profiles := finished{mainSource: p, baseSource: o.Base}
	return driver.PProf(&driver.Options{
		Flagset: f, Fetch: profiles, Sym: profiles, Obj: noBinaries{}, UI: u,
		HTTPServer: func(args *driver.HTTPServerArgs) error { return use(args.Handlers) },
	})
}

func handler(pages map[string]http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = r.Host
		}
		// A web page can reach loopback by pointing its own name there.
		if !isLoopback(host) {
			http.Error(w, "use the address localhost", http.StatusForbidden)
		} else if page := pages[r.URL.Path]; page != nil {
			page.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	})
}
