package codec

import "bytes"

// Salvage guesses what a message was that could not be parsed or was too large
// to keep, from its first and last bytes. It returns the id, or nil, and whether
// the message had a method.
//
// Writers put the id either before the payload or last of all, so it looks at
// the members that precede the fault and at the final member.
func Salvage(head, tail []byte) (id []byte, request bool) {
	env, _ := Parse(head, DefaultMaxDepth)
	// A number that runs up to the cut may have lost digits.
	if env.ID != nil && &env.ID[len(env.ID)-1] != &head[len(head)-1] {
		return env.ID, env.Method != nil
	}
	// An id that is followed by exactly one closing brace is the envelope's own.
	if i := bytes.LastIndex(tail, []byte(`"id"`)); i > 0 && tail[i-1] != '\\' {
		last := append([]byte{'{'}, tail[i:]...)
		if Valid(last, 1) == nil {
			if id = Get(last, "id"); !isID(id) {
				id = nil
			}
			return id, env.Method != nil || Get(last, "method") != nil
		}
	}
	return nil, env.Method != nil
}

// Buried returns the id of a response that ends a line after other text, as when
// a server has printed something without a line break. Otherwise it returns nil.
func Buried(line []byte) (id []byte) {
	for tries := 0; tries < 4; { // each try may scan the rest of the line
		i := bytes.Index(line, []byte(`{"`))
		if i < 0 {
			break
		}
		name, _, _ := bytes.Cut(line[i+2:], []byte(`"`))
		switch string(name) {
		case "jsonrpc", "id", "result", "error":
			if env, err := Parse(line[i:], DefaultMaxDepth); err == nil && env.Version != nil && env.Method == nil {
				return env.ID
			}
			tries++
		}
		line = line[i+2:]
	}
	return nil
}
