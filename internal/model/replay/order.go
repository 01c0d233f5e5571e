package replay

// A search orders points depth first, so that each comes after all that it depends on.
type search struct {
	stack []pointID
	state []searchState // by point
	next  []int32       // by point: the first of its edges that has yet to be followed
}

type searchState uint8

const (
	unseen searchState = iota
	open
	done
)

// sortPoints returns the order. edgeFrom gives the start of a point's nth edge, or
// noPoint after the last. If the next edge of the search's top point closes a cycle,
// breakCycle is given that edge's start, and must keep the search from taking it again.
func sortPoints(points int, edgeFrom func(id pointID, n int32) pointID, breakCycle func(s *search, from pointID)) []pointID {
	s := &search{state: make([]searchState, points), next: make([]int32, points)}
	order := make([]pointID, 0, points)
	for root := range pointID(points) {
		if s.state[root] == unseen {
			s.push(root)
		}
		for len(s.stack) > 0 {
			id := s.top()
			switch from := edgeFrom(id, s.next[id]); {
			case from == noPoint:
				s.pop(done)
				order = append(order, id)
			case s.state[from] == unseen:
				s.push(from)
			case s.state[from] == open:
				breakCycle(s, from)
			default:
				s.next[id]++
			}
		}
	}
	return order
}

func (s *search) top() pointID { return s.stack[len(s.stack)-1] }

func (s *search) push(id pointID) {
	s.state[id] = open
	s.stack = append(s.stack, id)
}

func (s *search) pop(state searchState) {
	s.state[s.top()] = state
	s.stack = s.stack[:len(s.stack)-1]
}
