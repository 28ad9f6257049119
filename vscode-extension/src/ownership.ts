// The result of the request `nadya/ownership`, which docs/editors.md describes. Lines count from 0.

export type State = "live" | "shared" | "exclusive" | "moved";

export interface Life {
  name: string;
  lines: { line: number; state: State }[];
  freed: number[];
}

/** For each cell: none (0), some (1) or all (2) of its elements. Null if that cannot be drawn. */
export type Cells = number[][] | null;

export interface Subview {
  name: string;
  exclusive: boolean;
  selection: string;
  line: number;
  cells: Cells;
}

export interface Tensor {
  name: string;
  type: string;
  rowEdges: number[];
  columnEdges: number[];
  notes: string[];
  subviews: Subview[];
  conflicts: { message: string; line: number; cells: Cells }[];
}

export interface Ownership {
  life: Life | null;
  tensor: Tensor | null;
}
