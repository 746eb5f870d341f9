import type { ComponentChildren } from "preact";

/** A heading, and what its cells show. The heading "Actions" is only read aloud. */
export type Column<Row> = [heading: string, cell: (row: Row) => ComponentChildren];

interface Props<Row> {
  label: string;
  rows: Row[];
  keyOf: (row: Row) => string | number;
  columns: (Column<Row> | false)[];
  /** Whether the server has rows beyond these. */
  more?: boolean;
}

export function Table<Row>({ label, rows, keyOf, more, ...props }: Props<Row>) {
  const columns = props.columns.filter((column) => column !== false);
  return (
    <div class="card table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(([heading]) => (
              <th key={heading} scope="col">
                <span class={heading === "Actions" ? "unseen" : undefined}>{heading}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(([heading, cell]) => (
                <td key={heading} class={heading === "Actions" ? "actions" : undefined}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {more && <p class="note">Only the first {rows.length} are shown.</p>}
    </div>
  );
}
