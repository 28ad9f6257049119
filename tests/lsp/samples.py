"""Source text that several tests share."""

GEOMETRY = """\
/// A place.
struct Point {
    /// Across.
    x : f32
    y : f32

    /// The distance from the origin.
    fun norm(&self) -> f32 { sqrt(self.x * self.x + self.y * self.y) }
    fun shift(&mut self, by : f32) { self.x <- self.x + by }
    fun origin() -> Point { Point(x: 0.0f, y: 0.0f) }
}

let unit = 1.0f

/// Half way.
fun middle(a : Point, b : Point) -> Point { Point((a.x + b.x) / 2, (a.y + b.y) / 2) }
"""
LIBRARY = {"lib/geometry.ndy": GEOMETRY}
IMPORT = "module lib::geometry as g\n"
ENDLESS = 'print("started")\nwhile (true) {}'
