import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/** Keeps 1.5 million entries alive, and looks up as many of them as its argument says. */
public class Index {
  public static void main(String[] arguments) {
    Map<Integer, String> entries = new HashMap<>();
    for (int i = 0; i < 1_500_000; ++i) entries.put(i, "entry number " + i);
    Random random = new Random(1);
    long length = 0;
    for (long i = Long.parseLong(arguments[0]); i > 0; --i) {
      length += (entries.get(random.nextInt(1_500_000)) + i).length();
    }
    System.out.println(length);
  }
}
