"""What people do by themselves: customers' demand, couriers' answers, and chance delays."""
