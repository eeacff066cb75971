"""The names that people give their columns. Of a field's names, those on an earlier line win."""

import re
import unicodedata
from itertools import product

Fields = dict[str, list[set[str]]]

AXES = {"lat": "lat latitude 纬度", "lon": "lon lng long longitude 经度", "node": "node nodeid osmid"}
PICKUP = (
    "p pickup pick o origin orig sender restaurant merchant shop store vendor from start source 商家 餐厅 取餐 起点"
)
DROPOFF = "d dropoff drop destination dest recipient receiver customer user delivery to end 用户 顾客 收货 送达 终点"


def plain(name: str) -> str:
    """Without case, spaces, punctuation, or a unit that is the usual one."""
    name = re.sub(
        r"[(\[]\s*(min|mins|minutes|deg|degrees|°|分钟)\s*[)\]]", "", unicodedata.normalize("NFKC", name).lower()
    )
    return re.sub(r"[\W_]", "", name)


def _names(*lines: str) -> list[set[str]]:
    return [set(line.split()) for line in lines]


def _place(prefix: str, words: str, *, bare: bool = False) -> Fields:
    fields = {}
    for axis, names in AXES.items():
        pairs = list(product(words.split(), ("", "location"), names.split()))
        joined = {word + between + name for word, between, name in pairs} | {name + word for word, _, name in pairs}
        fields[prefix + axis] = [joined - {"lond", "longd"}, *_names(names)[:bare]]
    return fields


_RESTAURANT_ID = "restaurantid merchantid shopid storeid vendorid poiid 商家id 商家编号 餐厅编号"
_PREPARATION = (
    "preparation preparationmin preparationminutes preparationtime prep prepmin prepminutes preptime 出餐时长"
)
_DATE = _names("date orderdate createddate placeddate shiftdate 日期 下单日期")

ORDERS: Fields = {
    "id": _names("orderid orderno ordernumber 订单号 订单编号 订单id", "id order waybillid 运单号"),
    **_place("pickup_", PICKUP),
    **_place("dropoff_", DROPOFF),
    "restaurant": _names(_RESTAURANT_ID, "restaurant"),
    "placed": _names(
        "minute minutes placedmin placed placedat placedtime placementtime timeplaced ordertime orderedat ordered "
        "ordertimestamp orderdatetime platformordertime created createdat createtime createdtime requesttime 下单时间",
        "time timestamp datetime unixtime t ts 时间",
    ),
    "date": _DATE,
    "hour": _names("hour"),
    "ready": _names("ready readymin readyat readytime mealreadytime estimatemealpreparetime 出餐时间"),
    "preparation": _names(_PREPARATION),
}
COURIERS: Fields = {
    "id": _names("courierid riderid driverid 骑手id 骑手编号 工号", "id courier rider driver", "name 姓名"),
    **_place("", "start home courier rider", bare=True),
    "start": _names(
        "start starttime startmin shiftstart shiftfrom clockin on ontime login from begin 上班时间 开始时间"
    ),
    "end": _names("end endtime endmin shiftend shiftto clockout off offtime logout to until 下班时间 结束时间"),
    "date": _DATE,
    "reservation": _names("reservation reservationvalue"),
    "speed": _names("speed speedfactor"),
    "capacity": _names("capacity"),
    "choice": _names("choice"),
}
RESTAURANTS: Fields = {
    "id": _names(_RESTAURANT_ID, "id restaurant", "name restaurantname 名称 商家名称"),
    **_place("", PICKUP, bare=True),
    "weight": _names("weight popularity", "orders ordercount ordersperday dailyorders 订单量"),
    "preparation": _names(_PREPARATION),
}
NODES: Fields = {
    "id": _names("osmid nodeid node", "id"),
    "x": _names("x xcoord easting", AXES["lon"]),
    "y": _names("y ycoord northing", AXES["lat"]),
}
EDGES: Fields = {
    "from": _names("u from source tail fromnode fromnodeid fromid startnode"),
    "to": _names("v to target head tonode tonodeid toid endnode"),
    "length": _names("length lengthm metres meters"),
    "highway": _names("highway roadclass", "fclass"),
    "oneway": _names("oneway"),
    "geometry": _names("geometry wkt"),
}
