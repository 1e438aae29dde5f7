package jsonscan

// A Field says what to do with one member of an object. Into is an *int64 or a *string that takes the
// member's value, or a func() that reads it.
type Field = struct {
	Key  string
	Into any
}

// Object reads the members of an object that are among the fields, and skips the others. Records that come
// by the million are read with a switch instead, which is faster.
func (s *Scanner) Object(fields []Field) {
	for key := range s.Members() {
		var into any
		for i := 0; i < len(fields) && into == nil; i++ {
			if fields[i].Key == string(key) {
				into = fields[i].Into
			}
		}
		switch into := into.(type) {
		case *int64:
			*into = s.Int()
		case *string:
			*into = s.String()
		case func():
			into()
		default:
			s.Skip()
		}
	}
}

// Member reads one member of an object, and skips the others.
func (s *Scanner) Member(key string, into any) { s.Object([]Field{{key, into}}) }

// Each calls element to read each element of an array.
func (s *Scanner) Each(element func()) {
	for range s.Elements() {
		element()
	}
}

// ArrayOf returns a field's function for a member that is an array.
func (s *Scanner) ArrayOf(element func()) func() { return func() { s.Each(element) } }
