package replay

// Forget drops the maps and DSOs that s remembers only so that equal ones share
// a pointer. Most are of processes that are gone, and the rest cost only time.
func (s *State) Forget() {
	s.dsos = nil
	s.maps = nil
}
