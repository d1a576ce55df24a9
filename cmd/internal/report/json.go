package report

import (
	"io"
	"strconv"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/events"
)

// An object is the JSON form of a row of a table, so far.
type object struct {
	table *table
	text  []byte
}

func newObject(t *table) object {
	return object{t, escape.AppendJSON([]byte(`{"event":`), events.Name(t.event))}
}

func (o object) key(key string) []byte {
	return append(escape.AppendJSON(append(o.text, ','), key), ':')
}

func (o object) str(key, value string) object {
	return object{o.table, escape.AppendJSON(o.key(key), value)}
}

func (o object) count(key string, n uint64) object {
	return object{o.table, strconv.AppendUint(o.key(key), n, 10)}
}

func (o object) number(key string, x float64) object {
	return object{o.table, strconv.AppendFloat(o.key(key), x, 'f', 4, 64)}
}

func (o object) flag(key string, value bool) object {
	return object{o.table, strconv.AppendBool(o.key(key), value)}
}

// weight adds a sum of periods, and its share in percent.
func (o object) weight(key string, period uint64) object {
	return o.count(key, period).number(key+"_percent", o.table.percent(period))
}

func (o object) list(key string, values []string) object {
	b := append(o.key(key), '[')
	for i, v := range values {
		if i > 0 {
			b = append(b, ',')
		}
		b = escape.AppendJSON(b, v)
	}
	return object{o.table, append(b, ']')}
}

// cells adds a value for each key, whose name gets a prefix.
func (o object) cells(prefix string, keys Keys, values []string) object {
	for i, k := range keys {
		o = o.str(prefix+string(k), values[i])
	}
	return o
}

// write writes o on a line. The writer keeps any error.
func (o object) write(out io.Writer) { _, _ = out.Write(append(o.text, '}', '\n')) }
