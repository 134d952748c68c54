const UNITS = ["byte", "kilobyte", "megabyte", "gigabyte"];

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), UNITS.length - 1);
  const style = { style: "unit", unit: UNITS[power], unitDisplay: power ? "short" : "long" };
  return (size / 1024 ** power).toLocaleString(undefined, { ...style, maximumFractionDigits: 1 });
}
