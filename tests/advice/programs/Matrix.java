/** Makes passes over one array of 320 MB. */
public class Matrix {
  public static void main(String[] arguments) {
    double[] cells = new double[40_000_000];
    for (int pass = Integer.parseInt(arguments[0]); pass > 0; --pass) {
      for (int i = 1; i < cells.length; ++i) cells[i] = (cells[i - 1] + i) / 2;
    }
    System.out.println(cells[cells.length - 1]);
  }
}
