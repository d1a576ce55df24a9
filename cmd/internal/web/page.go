package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/cmd/internal/funcname"
)

// pprof has no setting for what this file changes, so it edits the page. Names
// cannot pass for the markup that it looks for, since pprof escapes them.

var errLayout = errors.New("pprof's flame graph page has an unknown layout")

// flameGraph returns pprof's flame graph with our labels on its boxes. It adds
// the headers of the response to header.
func flameGraph(pprof http.Handler, r *http.Request, header http.Header) ([]byte, error) {
	if query := r.URL.Query(); query.Get("g") == "" {
		// By default pprof also tells functions apart by their source files,
		// whose paths differ between builds, and which only some tiers of a JIT give.
		query.Set("g", "functions")
		r = r.Clone(r.Context())
		r.URL.RawQuery = query.Encode()
	}
	w := &response{header: header, status: http.StatusOK}
	pprof.ServeHTTP(w, r)
	if w.status != http.StatusOK {
		return nil, errors.New(strings.TrimSpace(w.String()))
	}
	return relabel(w.Bytes())
}

// A response is an [http.ResponseWriter] that keeps the body.
type response struct {
	bytes.Buffer
	header http.Header
	status int
}

func (w *response) Header() http.Header    { return w.header }
func (w *response) WriteHeader(status int) { w.status = status }

// relabel replaces the texts from which the page picks one that fits each box.
// They are in the JSON that is the first argument of a call.
func relabel(page []byte) ([]byte, error) {
	const call = "\n    stackViewer("
	before, args, ok := bytes.Cut(page, []byte(call))
	if !ok {
		return nil, errLayout
	}
	var graph map[string]json.RawMessage
	d := json.NewDecoder(bytes.NewReader(args))
	err := d.Decode(&graph)
	if err != nil {
		return nil, errors.Join(errLayout, err)
	}
	graph["Sources"], err = relabelSources(graph["Sources"])
	if err != nil {
		return nil, errors.Join(errLayout, err)
	}
	edited, err := json.Marshal(graph) // escapes what could end the script
	return slices.Concat(before, []byte(call), edited, args[d.InputOffset():]), err
}

func relabelSources(list json.RawMessage) (json.RawMessage, error) {
	var sources []map[string]json.RawMessage
	if err := json.Unmarshal(list, &sources); err != nil {
		return nil, err
	}
	for _, s := range sources {
		var name string
		err := json.Unmarshal(s["FullName"], &name)
		if err == nil {
			s["Display"], err = json.Marshal(funcname.Labels(name))
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(sources)
}

var scriptTag = regexp.MustCompile(`<script nonce="[^"]*">`)

// standalone hides what needs a server, and lets the page load nothing.
func standalone(page []byte) []byte {
	const head = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<style>.header .title, .header .menu-item, #action-menu { display: none !important }</style>
</head>`
	page = bytes.Replace(page, []byte("</head>"), []byte(head), 1)
	return scriptTag.ReplaceAllLiteral(page, []byte("<script>")) // the nonce is random
}
