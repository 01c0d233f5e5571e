package table

// A Match picks out rows by the cells that they have in some columns.
type Match map[string]any

// Find returns the positions of the rows that suit a match.
func (t *Table) Find(m Match) (positions []int) {
	for position, row := range t.rows {
		if t.suits(row, m) {
			positions = append(positions, position)
		}
	}
	return positions
}

func (t *Table) suits(row []any, m Match) bool {
	for column, cell := range m {
		i := t.Index(column)
		if i < 0 {
			return false
		}
		if wanted, _ := normalise(cell, t.Columns[i].Kind); row[i] != wanted {
			return false
		}
	}
	return true
}
