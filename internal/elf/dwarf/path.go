package dwarf

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"math"
	"strings"

	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// A fileTable lists the source files of a unit. Their paths are put together
// on demand, since few of them hold code.
type fileTable struct {
	unit    *unit
	compDir string
	header  []byte // for strings that are stored in place
	defined []byte // the names that the program adds
	v5      bool   // directory 0 is the compilation directory
	dirs    []sourceFile
	files   []sourceFile
}

type sourceFile struct {
	name value
	dir  uint64
	path string // empty until first needed

	sum value // the position of its MD5 in the header, if it has one
}

func (t *fileTable) memSize() int {
	return len(t.header) + cap(t.defined) + 56*(cap(t.dirs)+cap(t.files))
}

func (t *fileTable) readFiles(c *cursor, f format) {
	t.header = c.Data
	if t.unit.file.line.c != nil && t.unit.file.line.c.Paged() {
		t.header = bytes.Clone(c.Data) // let go of the program
	}
	t.v5 = f.version >= 5
	if t.v5 {
		t.dirs = t.readEntries(c, f)
		t.files = t.readEntries(c, f)
		return
	}
	// Before DWARF 5 both lists count from 1.
	t.dirs, t.files = make([]sourceFile, 1), make([]sourceFile, 1)
	for c.More() && c.Data[c.Pos] != 0 {
		t.dirs = append(t.dirs, sourceFile{name: f.readValue(c, formString)})
	}
	for c.Skip(1); c.More() && c.Data[c.Pos] != 0; {
		t.files = append(t.files, sourceFile{name: f.readValue(c, formString), dir: c.ULEB()})
		c.ULEB() // modification time
		c.ULEB() // size
	}
}

// defineFile adds the file of a DW_LNE_define_file, which is how perf inject
// lists them.
func (t *fileTable) defineFile(c *cursor) {
	name := c.CString()
	t.files = append(t.files, sourceFile{name: value{uint64(len(t.defined)), formDefined}, dir: c.ULEB()})
	t.defined = append(append(t.defined, name...), 0)
	t.unit.file.d.spend(c, 56)
}

// formDefined is the form of a string in fileTable.defined.
const formDefined = math.MaxUint16

// readEntries reads a list of directories or files in DWARF 5.
func (t *fileTable) readEntries(c *cursor, f format) []sourceFile {
	const lnctPath, lnctDirectoryIndex, lnctMD5 = 1, 2, 5
	type column struct{ content, form uint16 }
	columns := make([]column, c.Byte())
	for i := range columns {
		columns[i] = column{clamp16(c.ULEB()), clamp16(c.ULEB())}
	}
	count := c.ULEB()
	if count > uint64(len(c.Data)-c.Pos) {
		c.Fail("%d files do not fit the header", count)
		return nil
	}
	t.unit.file.d.spend(c, int(min(count*uint64(16+len(columns)), 1<<30)))
	if c.Err != nil {
		return nil
	}
	list := make([]sourceFile, count)
	for i := range list {
		for _, col := range columns {
			switch v := f.readValue(c, col.form); col.content {
			case lnctPath:
				list[i].name = v
			case lnctDirectoryIndex:
				list[i].dir = v.n
			case lnctMD5:
				if v.form == formData16 && c.Err == nil {
					list[i].sum = value{uint64(c.Pos - md5.Size), v.form}
				}
			}
		}
	}
	return list
}

// path returns the path of file i, or "" if there is no such file. Like
// llvm-symbolizer it does not clean the path: ".." may follow a symbolic link.
func (t *fileTable) path(i uint32) (string, error) {
	if uint64(i) >= uint64(len(t.files)) {
		return "", nil
	}
	f := &t.files[i]
	if f.path != "" {
		return f.path, nil
	}
	name, err := t.name(f.name)
	if len(name) == 0 {
		return "", err
	}
	path := string(name)
	if f.dir < uint64(len(t.dirs)) {
		dir, dirErr := t.unit.string(t.dirs[f.dir].name, t.header)
		path, err = join(string(dir), path), cmp.Or(err, dirErr)
	}
	if !t.v5 || f.dir != 0 {
		path = join(t.compDir, path)
	}
	if err == nil {
		f.path = path
		t.unit.file.d.held.Add(int64(len(path)))
	}
	return path, err
}

func (t *fileTable) name(v value) ([]byte, error) {
	if v.form == formDefined {
		return elffile.CString(t.defined, v.n), nil
	}
	return t.unit.string(v, t.header)
}

// Checksum returns the MD5 that the unit at addr states for one of its source
// files, or nil. Only DWARF 5 has them.
func (d *Data) Checksum(addr uint64, path string) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	u := d.startAt(addr)
	if u == nil {
		return nil
	}
	t := u.lineTable()
	for i, f := range t.files {
		if !f.sum.present() {
			continue
		}
		// Where a table has the column but no sum for a file, it holds zeros.
		sum := t.header[f.sum.n:][:md5.Size]
		if name, _ := t.path(uint32(i)); name == path && [md5.Size]byte(sum) != [md5.Size]byte{} {
			return sum
		}
	}
	return nil
}

// join puts dir before path, unless that is absolute on Unix or on Windows.
func join(dir, path string) string {
	if dir == "" || path[0] == '/' || len(path) > 2 && path[1] == ':' && (path[2] == '/' || path[2] == '\\') {
		return path
	}
	return strings.TrimSuffix(dir, "/") + "/" + path
}
