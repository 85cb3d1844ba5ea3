package images

import "sync"

// memo computes each key's value once, however many goroutines ask. Errors are remembered too.
type memo[T any] struct{ known sync.Map }

func (m *memo[T]) get(key string, compute func() (T, error)) (T, error) {
	entry, ok := m.known.Load(key)
	if !ok {
		entry, _ = m.known.LoadOrStore(key, sync.OnceValues(compute))
	}
	return entry.(func() (T, error))()
}

// put supplies the value of a key that has none yet.
func (m *memo[T]) put(key string, v T) {
	m.known.LoadOrStore(key, func() (T, error) { return v, nil })
}
